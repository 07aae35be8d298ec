package limits

import "time"

// AgendaRound is how many of one peer's items may come before other peers' less urgent ones.
const AgendaRound = 10

// Note bounds an unsigned note about a peer, in bytes.
const Note = 16 << 10

// Taking back lost records.
const (
	// FetchBytes bounds the signals that one call takes from a peer's copy.
	FetchBytes = 32 << 20
	// ShortDigest is how many characters of a digest name a signal in a request.
	ShortDigest = 8
	// RequestDigests is how many signals a request can name, so that it fits in a signal.
	RequestDigests = 100_000
	// RequestLife is how long a request is answered.
	RequestLife = 7 * 24 * time.Hour
	// RequestPatience is how long we wait for an answer before we ask anew.
	RequestPatience = time.Hour
	// AnswerFresh is how long an answer shows that the peer has nothing more to deliver.
	AnswerFresh = 10 * time.Minute
	// AnswerTime is how long we go on delivering again for one request.
	AnswerTime = 30 * time.Second
	// AnswerSignals is how many signals one request has delivered again.
	AnswerSignals = 500
	// AnswerBytes bounds the size of those together.
	AnswerBytes = 16 << 20
	// AnswerEnclosed bounds the asker's own signals in one answer, so that it fits in a signal as base64.
	AnswerEnclosed = 512 << 10
	// AnswerBurst is how many of a peer's requests are answered at once.
	AnswerBurst = 10
	// AnswerEvery is the pause between answers after that.
	AnswerEvery = 5 * time.Minute
)
