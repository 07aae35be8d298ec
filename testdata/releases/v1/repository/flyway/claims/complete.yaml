# flyway claim: keeps racing writers from signing the same thing twice.
# Delete the whole flyway/claims folder to have it rebuilt from the outbox.
schema: flyway-claim-v0
