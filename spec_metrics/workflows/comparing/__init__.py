"""`compare`, of judges and of arms."""
