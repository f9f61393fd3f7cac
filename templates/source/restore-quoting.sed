# clusterctl pastes variables in before it parses the YAML, and kustomize drops every quote that the
# text before pasting does not need. These two rules put them back.

# A value that is one variable is a string, unless the variable is a number, a boolean or a list.
/_(CLONE|COUNT|CPUS|GIB|MIB|PARTS|PORT|PREFIX|SECONDS)[:}]/!s/(: |- )(\$\{[^ }]*\})$/\1"\2"/

# Free text is written as a "|" block that starts with its variable, which kustomize keeps for its
# final line break. "|2-" takes that break off again, and its stated indent keeps a leading space.
/ \|$/{
  N
  s/\|(\n *'?\$\{)/|2-\1/
  P
  D
}
