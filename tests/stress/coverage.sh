# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Usage, in a guest: coverage.sh [TEST...]
#
# Runs the guest tests, if any, and a short stress after them. Then prints each of
# the kernel's gcov files as "gcda NAME BASE64".

if [ $# -gt 0 ]; then
	sh /data/run-guest-tests.sh "$@"
	sh /data/job.sh 100000 1 1 | grep -v '^# [a-z_]* -\?[0-9]*$'
fi
find /sys/kernel/debug/gcov -name '*.gcda' | while read -r file; do
	case $file in
	*/src/*/*) folder=${file%/*} && name=src/${folder##*/}/${file##*/} ;;
	*) name=${file##*/} ;;
	esac
	echo "gcda $name $(base64 "$file" | tr -d '\n')"
done
