schema: flyway-closed-draft-v0
