"""Two parts of the traffic under one judge: arms, or a period and its baseline."""
