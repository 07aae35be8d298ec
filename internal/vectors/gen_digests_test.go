package vectors

// The cases about signatures of a record's digest.

type signatureCase struct {
	Name      string `json:"name"`
	Expect    string `json:"expect"`
	Domain    string `json:"domain"`
	PublicKey string `json:"publicKey"`
	File      string `json:"file"`
}

func digestCases() []signatureCase {
	record := object{"did": b.did(), "note": "A record of any kind."}
	standIn := object{"digest": record.digest()}
	signed := func(expect, name, kind string, o, block object) signatureCase {
		return signatureCase{name, expect, "flyway-v1:" + kind, encode(b.public()), o.with(object{"signature": block}).text()}
	}
	labelled := func(block object, domain string) object { return block.with(object{"domain": "flyway-v1:" + domain}) }
	var all []signatureCase
	for _, kind := range []string{"recognition", "unrecognition", "archive", "key-entry", "key-endorsement", "profile", "export"} {
		all = append(all,
			signed("valid", kind+", whole", kind, record, b.block(kind, record)),
			signed("valid", kind+", by its digest", kind, record, b.block(kind+"-digest", standIn)))
	}
	for _, kind := range []string{"entity-statement", "tension", "proposal", "respond", "exit", "agreement", "commit"} {
		all = append(all, signed("signature", kind+", by its digest", kind, record, b.block(kind+"-digest", standIn)))
	}
	return append(all,
		signed("valid", "a notice, by its digest", "notice", record, b.block("notice", standIn)),
		signed("signature", "a notice, whole", "notice", record, b.block("notice", record)),
		signed("signature", "a notice, under a domain with the suffix", "notice", record, b.block("notice-digest", standIn)),
		signed("signature", "the digest of another record",
			"export", record.with(object{"note": "Edited."}), b.block("export-digest", standIn)),
		signed("signature", "the digest of another kind", "export", record, b.block("profile-digest", standIn)),
		signed("signature", "the digest of another kind, relabelled",
			"export", record, labelled(b.block("profile-digest", standIn), "export-digest")),
		signed("signature", "a digest under the domain for whole records", "export", record, b.block("export", standIn)),
		signed("signature", "a whole record under the domain for digests", "export", record, b.block("export-digest", record)),
		signed("signature", "a digest, passed off as a whole record",
			"export", standIn, labelled(b.block("export-digest", standIn), "export")),
		signed("signature", "a whole record, passed off as a digest",
			"export", record, labelled(b.block("export", standIn), "export-digest")),
	)
}
