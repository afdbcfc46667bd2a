/* SPDX-License-Identifier: GPL-2.0 */
/* The one file that glibc's x86-64 headers lack to serve a build with 4-byte pointers. */
