# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: closed
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:00:50.000Z
participants:
  - did:web:github.com:test:a
  - did:web:github.com:test:c
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: Keep time for retrospectives.
expectations:
  - participant: did:web:github.com:test:a
    description: Ends reviews on time.
decisionRule: s3-consent
review:
  cadence: quarterly
exit:
  notice: 30 days
state: agreed
signatures:
  - participant: did:web:github.com:test:a
    signedAt: 2026-09-01T00:00:50.000Z
    signature: eLLg0Q155yF8JAMzWcIQ5I_4q64j1HrisqV4RA82g3zzZkOODomvwZjF3wI4UKBn0ARFTwiQzVql_ZULE9WaBg
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:c
    signedAt: 2026-09-01T00:01:00.000Z
    signature: 8Y0YadbPB2k8-IG-IUUS2F6JIS89f_mvY3aIOiXUIHMf8zDS0j6CrpOFH36jFbsNcvKgJAcoUqlb5BP_ESM0Cg
    verificationKeyId: did:web:github.com:test:c#key-1
