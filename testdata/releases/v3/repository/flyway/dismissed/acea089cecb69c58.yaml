schema: flyway-dismissed-v0
