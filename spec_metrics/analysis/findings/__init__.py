"""What the figures come to: what is so, and what to do. Every screen shows these."""
