package limits

// Bounds on what we ask of a signer that does not say what it takes, in bytes.
const (
	// LeastMessage is what every such signer is expected to take. AWS KMS takes no more.
	LeastMessage = 4096
	// OfferedMessage is the most that it is offered where a digest would do. ssh-agent hangs
	// up on a request of over 256 KiB, which ends all signing on that connection.
	OfferedMessage = 255 << 10
)

// DigestMessage is a length, in bytes, between that of a digest as it is signed and that of any whole record.
const DigestMessage = 256
