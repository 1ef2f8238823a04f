// Package outcomes remembers the async calls of one key: which run, how each ended, and until when
// that answer is given again. It has no lock and no timer. Its caller gives the time, and asks when
// to look again.
//
// A call has these phases:
//
//	             End           a reconcile that received it         30 s
//	running ---+-----> succeeded ---------------------------> settled ----> gone
//	           |                       ends well
//	           | End           a reconcile has received it         Ask, once the backoff is over
//	           +-----> failed -----------------------------> reported ----> replaced by a new attempt
//	           |                                                           or the generation is newer
//	           +-----> gone, by Abandon
//
// A success is repeated until it is settled, so that a failed status write does not repeat the work,
// and for 30 s more, so that a stale cache does not. A terminal failure has no backoff: it stands
// until the generation changes. An outcome that nobody asks for is dropped after ten minutes.
//
// A permit is a call that has no name and whose outcome nobody receives. Its success is gone at once,
// and its failure counts as reported, as does a quiet one.
package outcomes
