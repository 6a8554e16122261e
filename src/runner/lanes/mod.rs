//! Many runs in one process: a swarm or a batch.
