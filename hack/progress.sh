#!/bin/sh
# Usage: progress.sh LABEL COMMAND...
# Runs a command that may be silent for minutes, and says now and then that it is still going.
label=$1
shift
echo "$label"
(
	seconds=0
	while sleep 1 && kill -0 $$ 2>/dev/null; do
		seconds=$((seconds + 1))
		[ $((seconds % 20)) -ne 0 ] || echo "$label: still going after ${seconds}s"
	done
) &
ticker=$!
trap 'kill $ticker 2>/dev/null' EXIT
"$@"
