# flyway former keys of this murmuration, signed by the key that replaced them.
# Our earlier records verify under these. Do not edit or delete.
schema: flyway-former-keys-v0
keys:
  - verificationKeyId: did:web:github.com:test:a#key-1
    publicKey:
      kty: OKP
      crv: Ed25519
      x: akVSCqdbITHQejVXnUUhz6S-yJr-xmdngOcLz9Lisr4
vouchListed: true
signature:
  verificationKeyId: did:web:github.com:test:a#key-2
  algorithm: EdDSA
  canonicalization: flyway-jcs-v1
  domain: flyway-v1:archive
  signature: 7WIjO6iuyDVgtH4xwyTXa41HZGk1yRjokAroCZtx0anDAUZe4Q6QUyHv7x7dhygQAWbrxe3SaP2dCEuAFMFdCg
