# SPDX-License-Identifier: GPL-2.0
"""Tests the Debian packages, `make install`, and the instructions for both."""
