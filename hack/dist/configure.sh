#!/bin/sh
# Usage: configure.sh [IMAGE]
# Writes clusterctl.yaml beside this script. clusterctl takes only an absolute path, so run it again if the folder moves.
# IMAGE, such as registry.example.com/vesper:@VERSION@, takes the place of the manager's image.
set -eu

image=$(printf %s "${1-}" | tr -d '[:space:]')
image=${image#https://}
form='^[A-Za-z0-9][A-Za-z0-9.:-]*(/[a-z0-9][a-z0-9._-]*)+:[A-Za-z0-9_][A-Za-z0-9_.-]*$'
if [ $# -gt 1 ] || { [ $# -eq 1 ] && ! printf '%s\n' "$image" | grep -Eq "$form"; }; then
	echo "usage: configure.sh [IMAGE], where IMAGE is registry/name:tag, such as registry.example.com/vesper:@VERSION@" >&2
	exit 2
fi

CDPATH='' cd -- "$(dirname -- "$0")"
# clusterctl fills variables into the path, and then reads it as a URL.
folder=$(pwd | sed 's/%/%25/g; s/ /%20/g; s/#/%23/g; s/?/%3F/g; s/\$/%24/g; s/\\/%5C/g; s/"/%22/g')

cat >clusterctl.yaml <<END
providers:
- name: vsphere
  type: InfrastructureProvider
  url: "$folder/infrastructure-vsphere/@VERSION@/infrastructure-components.yaml"
END
if [ -n "$image" ]; then
	name=${image##*/}
	cat >>clusterctl.yaml <<END
images:
  infrastructure-vsphere: {repository: "${image%/*}", name: "${name%:*}", tag: "${name#*:}"}
END
fi
printf 'Wrote %s/clusterctl.yaml; give it to clusterctl with --config\n' "$PWD"
