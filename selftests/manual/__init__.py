# SPDX-License-Identifier: GPL-2.0
"""What `make test-manual` imports."""
