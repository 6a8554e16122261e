//! What the loop works from.
