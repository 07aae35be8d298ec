# flyway co-signed agreement — byte-identical in every participant repo.
# Do not hand-edit; the signatures cover the canonical form of this document.
id: pact-2-f977
schemaVersion: 0.1.0
createdAt: 2026-09-01T00:06:20.000Z
participants:
  - did:web:github.com:test:a
  - did:web:github.com:test:b
driver:
  conditions: Reviews overrun.
  effect: Retrospectives get skipped.
purpose: With people.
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
    signedAt: 2026-09-01T00:06:20.000Z
    signature: PYPRh7YECRTYT7NGzkgX0wrm53_Vm0ylTAzU5ZMtOrF4SWsW7DoGD0rtYD_yEpBu3Ma8Xyus1rjMoa8X-80QBw
    verificationKeyId: did:web:github.com:test:a#key-1
  - participant: did:web:github.com:test:b
    signedAt: 2026-09-01T00:06:31.000Z
    signature: DYEQpPLw8Pkid8ONevqVJuyY9-0i_MXwhCeOs2Jss_Bvb_2avx_g_E899PzCvVO2_Vem06N7g4Hd2Cyhji4wBQ
    verificationKeyId: did:web:github.com:test:b#key-1
amends:
  id: pact
  digest: I6uEMms_Nyyhe6CQLaoKwG6yP-AWEP2dBFncvd8dVgc
  without:
    - did:web:github.com:test:e
