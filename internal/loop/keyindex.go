package loop

import (
	stdcontext "context"
	"hash/maphash"
	"slices"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiprovidervsphere/cluster-api-provider-vsphere/pkg/context"
)

// keyBuckets puts about five objects of the largest fleet in each.
const keyBuckets = 2048

// bucketSeed keeps anyone from choosing names that share a bucket.
var bucketSeed = maphash.MakeSeed()

// KeyIndex is an Index whose keys, such as names, are nearly unique. The cache spends two maps
// on each value of an index, which would be a fifth of a fleet's memory, so keys share buckets.
type KeyIndex[T client.Object] struct {
	Name string
	// Keys may return "", which is never found.
	Keys func(T) []string
}

// Add makes the cache index a kind.
func (i KeyIndex[T]) Add(ctx *context.ControllerManagerContext, kind T) error {
	return Index(ctx, kind, i.Name, i.buckets)
}

func (i KeyIndex[T]) buckets(object T) (buckets []string) {
	for _, key := range i.Keys(object) {
		if key != "" {
			buckets = append(buckets, bucketOf(key))
		}
	}
	return buckets
}

// Find returns the objects with a key, for reading only. The namespace "" stands for all.
func (i KeyIndex[T]) Find(ctx stdcontext.Context, reader client.Reader, list client.ObjectList, namespace, key string) ([]T, error) {
	hasKey := func(object T) bool { return key != "" && slices.Contains(i.Keys(object), key) }
	return List(ctx, reader, list, hasKey, ByIndex(namespace, i.Name, bucketOf(key))...)
}

func bucketOf(key string) string {
	return strconv.FormatUint(maphash.String(bucketSeed, key)%keyBuckets, 10)
}
