package outcomes

import (
	"strconv"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
)

// Object is what a call is made for. Only the reconcile that passed it reads it.
type Object interface {
	// Identity returns a name that a recreated object shares with its predecessor, and a UID that it does not.
	Identity() (name, uid string)
	GetGeneration() int64
	GetResourceVersion() string
}

// State is how far a call has come, as a reconcile sees it.
type State int

// The values of State.
const (
	Waiting State = iota
	Running
	Failed
	Succeeded
)

func (s State) String() string {
	switch s {
	case Running:
		return "Running"
	case Failed:
		return "Failed"
	case Succeeded:
		return "Succeeded"
	default:
		return "Waiting"
	}
}

// phase is explained in the package's comment.
type phase uint8

const (
	gone phase = iota
	running
	succeeded
	settled
	failed
	reported
)

// Call is one attempt at an async call, and afterwards its outcome. Its fields are for reading only.
type Call struct {
	// Name is empty for a permit.
	Name string
	// Generation is the object's when the call started.
	Generation int64
	// Value has the type that the caller's function returned.
	Value any
	Err   error
	// Retry is handed from each failed attempt to the next.
	Retry backoff.Retry

	objectName, objectUID string
	isPermit              bool
	phase                 phase
	failure               backoff.Failure

	// askedAgain is true if a reconcile asked for it while it ran, or after it had settled.
	askedAgain bool
	// awaited is true if another name or a newer generation waits for it to end.
	awaited bool
	// obsolete is true if its object was recreated while it ran.
	obsolete bool
	// previous is the failed attempt before it, while it runs.
	previous *Call

	// undeliveredIn is the round that is to receive its end, while it counts as undelivered.
	undeliveredIn int
	// receiver is the object of the running reconcile, if that has received the outcome.
	receiver Object
	// idleSince is when it ended, settled or was last asked for, whichever its life is counted from.
	idleSince clock.Instant
	// These are the object's versions before and after the reconcile that settled it.
	receivedVersion, writtenVersion string

	retryTimer, settledTimer, unaskedTimer int32
}

// NewCall returns an attempt to pass to Ask and Start.
func NewCall(object Object, name string, isPermit bool) *Call {
	c := &Call{Name: name, Generation: object.GetGeneration(), isPermit: isPermit}
	c.objectName, c.objectUID = object.Identity()
	return c
}

// State returns Waiting for a call that has not started, or is gone.
func (c *Call) State() State {
	return [...]State{gone: Waiting, running: Running, succeeded: Succeeded, settled: Succeeded, failed: Failed, reported: Failed}[c.phase]
}

// supersededBy reports whether a newer generation may start afresh after a success: the object shows
// that it is not a cached copy from before the outcome was recorded.
func (c *Call) supersededBy(object Object) bool {
	version := object.GetResourceVersion()
	return c.phase == settled && object.GetGeneration() > c.Generation && version != c.receivedVersion &&
		!olderVersion(version, c.writtenVersion)
}

// olderVersion compares resourceVersions where they are numbers, as the API server's own are.
func olderVersion(a, b string) bool {
	first, errFirst := strconv.ParseUint(a, 10, 64)
	second, errSecond := strconv.ParseUint(b, 10, 64)
	return errFirst == nil && errSecond == nil && first < second
}
