#!/bin/sh
# Usage: require.sh PAGE VARIABLE...
# Fails with the names of the environment's variables that are blank, and the page that explains them.
page=$1
shift
missing=
for name; do
	printenv "$name" | grep -q '[^[:space:]]' || missing="${missing:+$missing, }$name"
done
[ -z "$missing" ] || { echo "Set $missing in the environment: see $page." >&2; exit 1; }
