package backup

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestRetainKeepsTheVerifiedAndTheNewest(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Seeded on purpose.
	for range 500 {
		var all []Snapshot
		for _, second := range random.Perm(1 + random.IntN(8)) {
			taken := time.Unix(int64(second), 0)
			all = append(all, Snapshot{File: Series("a-00000000").File(taken), Time: taken})
		}
		verified, keep := all[random.IntN(len(all))], 1+random.IntN(5)
		kept, dropped := Retain(all, verified.File, keep)
		g.Expect(kept).To(And(HaveLen(min(keep, len(all))), HaveEach(Not(BeElementOf(dropped)))))
		g.Expect(kept[0]).To(Equal(verified))
		g.Expect(slices.Concat(kept, dropped)).To(ConsistOf(all))
		g.Expect(slices.IsSortedFunc(slices.Concat(kept[1:], dropped), func(a, b Snapshot) int { return b.Time.Compare(a.Time) })).To(BeTrue())
	}
}

func TestAReportFitsATerminationMessage(t *testing.T) {
	g, taken := NewWithT(t), time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	series := Series(strings.Repeat("x", 32) + "-1a2b3c4d")
	report := Report(slices.Repeat([]Snapshot{{series.File(taken), taken, true}}, 100))
	g.Expect(len(report)).To(BeNumerically("<", 4096-1100))
	g.Expect(ParseReport(report + "an error\n")).To(And(HaveLen(maxReported), HaveEach(HaveField("Time", taken))))
	g.Expect(ParseReport("an error")).To(BeEmpty())
}

func TestFileNames(t *testing.T) {
	for file, want := range map[string]Series{
		"a-b-1a2b3c4d-20300102T030405Z.db": "a-b-1a2b3c4d", "a-1a2b3c4d-20301302T030405Z.db": "", "snapshot-0.db": "", "a-20300102T030405Z.db": "",
	} {
		series, _ := ParseFile(file)
		NewWithT(t).Expect(series).To(Equal(want), file)
	}
}

func TestStoredKeysAreRead(t *testing.T) {
	g := NewWithT(t)
	const stored = `{"version":1,"cluster":"a","series":"a-1a2b3c4d","ownsNumbered":true,"host":"h","port":1,"kubernetesVersion":"v1.36.3",` +
		`"cas":{"ca":{"cert":"Yw==","key":"aw==","generated":true}},"encryption":[{"name":"n","secret":"cw=="}],"rotation":"r","writer":"n","rewritten":"n/"}`
	keys, err := ParseKeys([]byte(stored))
	g.Expect(string(keys.JSON()), err).To(Equal(stored))
	g.Expect(ParseKeys([]byte(strings.Replace(stored, "1", "2", 1)))).Error().To(MatchError(ContainSubstring("version 2")))
	g.Expect(ParseKeys([]byte(`{"version":1}`))).Error().To(MatchError(ContainSubstring("no encryption key")))
}

func TestS3SettingsAsPeopleTypeThem(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string]string{"\ts3.example:9000//\n": "https://s3.example:9000", "http://[::1]/": "http://[::1]"} {
		g.Expect(ParseS3Endpoint(text)).To(HaveField("String()", want))
	}
	for _, text := range []string{"", "s3://bucket", "s3.example/bucket", "https://id:key@s3.example", "s3.example?a"} {
		g.Expect(ParseS3Endpoint(text)).Error().To(HaveOccurred(), text)
	}
	for prefix, want := range map[string]string{"": "", "/": "", "\t/a//b\n": "a/b/", "./a/": "a/"} {
		g.Expect(S3Folder(prefix)).To(Equal(want))
	}
	long := strings.Repeat("p", minPassphrase)
	data := map[string][]byte{"accessKeyID": []byte("\ufeffid\r\n"), "secretAccessKey": []byte(" key\n"), "passphrase": []byte(long + "\r\n\r\nold\n")}
	g.Expect(ParseS3Secret(data)).To(Equal(S3Secret{AccessKeyID: "id", SecretAccessKey: "key", Passphrases: []string{long, "old"}}))
	for _, bad := range [][2]string{{"ca.crt", "text"}, {"passphrase", "short"}, {"secretAccessKey", "\n"}} {
		data[bad[0]] = []byte(bad[1])
		g.Expect(ParseS3Secret(data)).Error().To(MatchError(HavePrefix(bad[0])))
	}
}
