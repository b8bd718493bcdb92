"""Models fitted by maximum likelihood: generalized linear, multinomial and proportional-odds."""
