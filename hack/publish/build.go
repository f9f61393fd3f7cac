package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/spf13/cobra"
)

// epoch is every time in the image, so that its digest repeats.
var epoch = time.Unix(0, 0).UTC()

// recipe is all that an image depends on.
type recipe struct {
	version, license string
	// programs are the folders with the manager and vesper-backup, by architecture.
	programs map[string]string
}

func newBuildCommand(to *folder) *cobra.Command {
	var r recipe
	command := &cobra.Command{
		Use: "build", Short: "Write the image of programs that are already built", Args: cobra.NoArgs,
		Hidden: true, // It is for make.
		RunE: func(command *cobra.Command, _ []string) error {
			image, err := r.index()
			if err != nil {
				return err
			}
			if err := to.writeImage(image, r.version); err != nil {
				return err
			}
			digest, err := image.Digest()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Wrote %s, with the digest %s\n", to.layout(), digest)
			return err
		},
	}
	command.Flags().StringVar(&r.version, "version", "", "the release's version")
	command.Flags().StringVar(&r.license, "license", "LICENSE", "the licence's file")
	command.Flags().StringToStringVar(&r.programs, "programs", nil, "ARCH=FOLDER, for each architecture")
	return command
}

// index is the image for all platforms.
func (r recipe) index() (v1.ImageIndex, error) {
	if len(r.programs) == 0 {
		return nil, errors.New("the image needs a manager for Linux: add a platform such as linux/amd64 to PLATFORMS")
	}
	var index v1.ImageIndex = empty.Index
	for _, arch := range slices.Sorted(maps.Keys(r.programs)) {
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := r.image(platform)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: untyped{image}, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

// untyped keeps artifactType out of the index. Older mirroring tools, such as skopeo 1.9, drop it and so change the digest.
type untyped struct{ v1.Image }

func (untyped) ArtifactType() (string, error) { return "", nil }

func (r recipe) image(platform v1.Platform) (v1.Image, error) {
	programs := r.programs[platform.Architecture]
	labels, err := r.labels(filepath.Join(programs, managerPath))
	if err != nil {
		return nil, err
	}
	layer, err := newLayer(programs, r.license)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	configured, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		// The kubelet can check runAsNonRoot only against a number.
		Config: v1.Config{Entrypoint: []string{"/" + managerPath}, User: "65532:65532", Labels: labels},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(configured, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}, CreatedBy: "make image"}})
}

func (r recipe) labels(manager string) (map[string]string, error) {
	labels := map[string]string{
		ocispec.AnnotationTitle:       "Vesper",
		ocispec.AnnotationDescription: "A Cluster API infrastructure provider for vSphere",
		ocispec.AnnotationSource:      "https://github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere",
		ocispec.AnnotationLicenses:    "Apache-2.0",
		ocispec.AnnotationVersion:     r.version,
	}
	commit, err := commitOf(manager)
	if commit != "" {
		labels[ocispec.AnnotationRevision] = commit
	}
	return labels, err
}
