# SPDX-License-Identifier: GPL-2.0
"""Compares these modules, the stock ones and raw verbs or TCP; docs/performance.md has the method."""
