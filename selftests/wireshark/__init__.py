# SPDX-License-Identifier: GPL-2.0
"""Tests of the Wireshark dissector."""
