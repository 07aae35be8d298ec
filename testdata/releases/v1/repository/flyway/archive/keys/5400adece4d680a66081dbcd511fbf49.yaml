# flyway former keys of this murmuration, signed by the key that replaced them.
# Our earlier records verify under these. Do not edit or delete.
schema: flyway-former-keys-v0
keys:
  - verificationKeyId: did:web:github.com:test:a#key-1
    publicKey:
      kty: OKP
      crv: Ed25519
      x: akVSCqdbITHQejVXnUUhz6S-yJr-xmdngOcLz9Lisr4
signature:
  verificationKeyId: did:web:github.com:test:a#key-2
  algorithm: EdDSA
  canonicalization: flyway-jcs-v1
  domain: flyway-v1:archive
  signature: QL_7X0cwMNIJdDHJOPIUoXcBsRVVPSo9xUNVnBbehxpMXb-xxC5hzBftHMRtnCdmQ6-EH2oFfg3shAjyeGQjAA
