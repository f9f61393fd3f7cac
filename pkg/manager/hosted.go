package manager

import (
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/internal/hosted"
)

// These flags are also keys of the Secret with the kept settings.
const (
	repositoriesFlag = "allowed-image-repositories"
	mirrorFlag       = "image-mirror"
	hostedArgsFlag   = "allowed-hosted-args"
	s3Flag           = "allowed-s3-endpoints"
	annotationsFlag  = "allowed-service-annotations"
	// emptyList replaces a list that was kept, which an empty value does not.
	emptyList = "none"
)

// hostedLists say what hosted control planes may run, as the operator has typed them.
type hostedLists struct{ repositories, mirror, args, s3, annotations string }

func (l *hostedLists) addFlags(fs *pflag.FlagSet) {
	const usage = " * is a wildcard. Without it: the list that was kept, which none empties."
	fs.StringVar(&l.repositories, repositoriesFlag, "", "Where a hosted control plane's images may come from, besides registry.k8s.io."+usage)
	fs.StringVar(&l.mirror, mirrorFlag, "", "The mirror of registry.k8s.io that the templates use, which is allowed too.")
	fs.StringVar(&l.args, hostedArgsFlag, "",
		"Further flags for a hosted control plane's extraArgs, with which it may reach into the management cluster's network."+usage)
	fs.StringVar(&l.s3, s3Flag, "", "The S3 servers to which a hosted control plane's snapshots may go."+usage)
	fs.StringVar(&l.annotations, annotationsFlag, "", "The keys that a hosted control plane's service.annotations may have, besides MetalLB's and Cilium's."+usage)
}

func (l *hostedLists) byFlag() map[string]*string {
	return map[string]*string{repositoriesFlag: &l.repositories, mirrorFlag: &l.mirror, hostedArgsFlag: &l.args, s3Flag: &l.s3, annotationsFlag: &l.annotations}
}

func (l *hostedLists) given() map[string][]byte {
	given := map[string][]byte{}
	for name, list := range l.byFlag() {
		if len(splitList(*list)) > 0 {
			given[name] = []byte(*list)
		}
	}
	return given
}

// restore takes the kept lists, among which are the given ones.
func (l *hostedLists) restore(kept map[string][]byte) {
	for name, list := range l.byFlag() {
		*list = string(kept[name])
	}
}

func (l *hostedLists) allowed() hosted.Allowed {
	entries := func(list string) []string {
		return slices.DeleteFunc(splitList(list), func(entry string) bool { return entry == emptyList })
	}
	return hosted.Allowed{
		Repositories: append(entries(l.repositories), entries(l.mirror)...), Flags: entries(l.args),
		S3Endpoints: entries(l.s3), ServiceAnnotations: entries(l.annotations),
	}
}

// splitList drops quotes too, of which clusterctl leaves a pair for a variable that is not set.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '"' || unicode.IsSpace(r) })
}
