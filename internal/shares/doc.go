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
//
// # How a plan is made
//
// Allocator.Plan makes a pool for each sum, with an entry for each process under it. Then:
//
//  1. linkOverlaps finds the entries that a process can use only together.
//  2. discountUngranted limits the harm of a claim to hold what was never given.
//  3. reserveForStalled keeps a unit of each sum for a controller that turns have not helped.
//  4. admit decides whose turn it is, in all pools at once.
//  5. setTargets divides each pool among those admitted, the tightest pool first.
//  6. markSlow finds those who do not release their part, and 4 and 5 run again without it.
//  7. limitRises lowers each target to what is free now.
package shares
