# SPDX-License-Identifier: GPL-2.0
"""Compares our modules with stock and with raw verbs or TCP. docs/performance.md has the method."""
