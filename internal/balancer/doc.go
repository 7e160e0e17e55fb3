// Package balancer keeps replicas where the ring says that they belong, with no operator.
//
// Deciding and doing are apart. The planner is a pure function from the metadata and the nodes' health to a change of
// the metadata, and only the metadata leader runs it. Its decisions are intents, stored on a tablet: a split, a set of
// members to move to, a preferred leader. Each node's Steward carries out the intents of the tablets that it leads, and
// records that they are done. Both compare what is with what should be, so either may stop at any point and be
// followed by another node's.
package balancer
