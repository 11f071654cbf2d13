"""The additive state, in which every distinction is a key, and the shares that it estimates."""
