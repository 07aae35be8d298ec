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
      verificationKeyId: did:web:github.com:test:a#key-1
      algorithm: EdDSA
      canonicalization: flyway-jcs-v1
      domain: flyway-v1:recognition
      signature: vo7xyTikiAmMEnwFF4rutA2tZW39GMLypRE_u6UYKIU3rmu5RnWRjtmhx_qrMOiE-4UR1PvCUz05ZP5sQZSFDQ
