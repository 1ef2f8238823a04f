// Package shares is the protocol by which processes share a budget of scope Cluster. It reads no
// clock and makes no request. A Claimant is a process's side and an Allocator is the Sluice
// operator's. All that passes between them is in the process's report: claims in its spec, and
// shares in its status.
//
// A sum is one limit of one budget: its reconciles, its async calls or its rate. Three rules keep
// the processes within each sum, whatever is delayed or lost:
//
//   - A process is counted for the most that it could be using. A lower share lowers that count
//     only when the process has acknowledged it, and then only as its running work ends.
//   - Shares are raised only from what nobody is counted for. A raise counts from when it is sent.
//   - Each status is written on condition that the report has not changed, and an allocator raises
//     nothing while a report has another allocator's name. So of two allocators' raises, the later
//     one either knows of the earlier or fails.
package shares
