//! The branches and worktrees of a swarm's lanes.
