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
    entityStatementFingerprint: NGtOBh8UBvIQUN7CTG_Q46Go5FCAD8HwAq9QsJJPI6s
    recognizedAt: 2026-09-01T00:01:27.000Z
    recognizedBy: did:web:github.com:test:a
    keyHistory: G5bBpcG9sg7UC_bb9SSgajiPIsJ8yKbOKDkb9Ozj0Mo
    keyChangedAt: 2026-09-01T00:03:47.000Z
    keyChangedBy: stolen
    signature:
      verificationKeyId: did:web:github.com:test:a#key-3
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:recognition
      signature: bCAuX_HrM9yd13brR5-xiJEKvRiP3YCWpOaz1m7aSdP4TBU-UQaoahlSfwP7ha9sVZV9n0rRS7A1EUD_iuz2DA
