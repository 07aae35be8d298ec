# flyway peers — peers this murmuration recognizes.
# Each entry is signed by this Source. Schema: flyway-peers-v0.
# Do not hand-edit signature fields; re-run `flyway recognize` instead.
schema: flyway-peers-v0
peers:
  - did: did:web:github.com:test:b
    sourceName: b
    mode: interactive
    peerVerificationKeyId: did:web:github.com:test:b#key-1
    peerPublicKey:
      kty: OKP
      crv: Ed25519
      x: EZRAuXoR6ZD3dMoprxoQR9TQ5UmbUn771pH_J0qa7UM
    entityStatementFingerprint: kMNeL4-Y2WBIY_0EReYda-muwLu8amoU1LMSq3_VeiE
    recognizedAt: 2026-09-01T00:00:05.000Z
    recognizedBy: did:web:github.com:test:a
    signature:
      verificationKeyId: did:web:github.com:test:a#key-3
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:recognition
      signature: bRr_vMRNloRSFIgPhbfpoVvilIbISqoaH8aHqZFTmD3V8Lj0Mt8iXdpf3rsAt0sWoU1gXXFqrcUSJknMnh9XBA
  - did: did:web:github.com:test:d
    sourceName: d
    mode: interactive
    peerVerificationKeyId: did:web:github.com:test:d#key-2
    peerPublicKey:
      kty: OKP
      crv: Ed25519
      x: GGuw4bfCZc_PfLMI5VyWwhx73ysRUy2ENJ90eZ-K7-M
    entityStatementFingerprint: 99d5v4u00pjJVj4Owf79mwsiGS4UuFxk6dgCzLaivF0
    recognizedAt: 2026-09-01T00:01:26.000Z
    recognizedBy: did:web:github.com:test:a
    keyHistory: V_G76pwj6AHHj5TeEjw3_SsYDAhAR7rHbTiD95cfLfg
    keyChangedAt: 2026-09-01T00:03:42.000Z
    keyChangedBy: stolen
    signature:
      verificationKeyId: did:web:github.com:test:a#key-3
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:recognition
      signature: N7x9ZjuctsyIKeTEGXmoe8_XTjUoTt0-kKwOahOfktW3HbiBuEW0TvvqFni5apKxKRXoGHgb2NPC1bVYB1W3BA
  - did: did:web:github.com:test:e
    sourceName: e
    mode: interactive
    peerVerificationKeyId: did:web:github.com:test:e#key-2
    peerPublicKey:
      kty: OKP
      crv: Ed25519
      x: VcM6Xe99Vw_tBAsUv2cdBaq1HRULZpOjEc7Y1sD6Ofc
    entityStatementFingerprint: ACLLiEINrVaknodK986t2uXgE7VqEyW3M8E9bRSdI2Q
    recognizedAt: 2026-09-01T00:03:52.000Z
    recognizedBy: did:web:github.com:test:a
    keyHistory: SsT6lH1d0YZLLGdNnJoMqOaPb3G7MZamoBMyb3r_ew0
    keyChangedAt: 2026-09-01T00:04:04.000Z
    keyChangedBy: followed
    signature:
      verificationKeyId: did:web:github.com:test:a#key-3
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:recognition
      signature: KwLVA9RpmOmHk9fdL8gY7paOIo3ldliEt6KaP_OsK_UlJeNrth1YhMXTn2X8Gk8K8PQnbYikhpbofLfyvvfgCA
