# SPDX-License-Identifier: GPL-2.0
"""Plans the commands that kalloc_bench.ko runs in a guest, and formats its replies."""
