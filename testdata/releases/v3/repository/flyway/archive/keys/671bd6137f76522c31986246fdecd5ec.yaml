# flyway former keys of this murmuration, signed by the key that replaced them.
# Our earlier records verify under these. Do not edit or delete.
schema: flyway-former-keys-v0
keys:
  - verificationKeyId: did:web:github.com:test:a#key-1
    publicKey:
      kty: OKP
      crv: Ed25519
      x: akVSCqdbITHQejVXnUUhz6S-yJr-xmdngOcLz9Lisr4
  - verificationKeyId: did:web:github.com:test:a#key-2
    publicKey:
      kty: OKP
      crv: Ed25519
      x: 5Vkga6a1kCoKUKusqCioDH55Z0lRnE3S75DpSd8PZJ4
vouchListed: true
signature:
  verificationKeyId: did:web:github.com:test:a#key-3
  algorithm: EdDSA
  canonicalization: flyway-jcs-v1
  domain: flyway-v1:archive
  signature: bIrcdA9TLWe9UsyhTpYfdTqwkgjnQXKcFC5ybiM8jgEPqCgjKpwKPAmxCsdDlSMD0Aw5oUcbgU9caF0F-rg-DQ
