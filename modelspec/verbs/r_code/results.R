# After `analyse`: resampling, strata, and printing.

#: helper
# Rows, subjects or clusters are drawn whole, and groups apart.
bootstrap <- function(d, statistic, groups) {
  unit <- if (is.null(d[["id"]])) d[["cluster"]] else d$id
  units <- split(seq_len(nrow(d)), if (is.null(unit)) seq_len(nrow(d)) else unit)
  group <- if (length(groups)) interaction(d[groups], drop = TRUE) else rep(1, nrow(d))
  size <- length(statistic(d))
  boot::boot(units, R = draws, strata = group[sapply(units, `[`, 1)],
    function(units, i) {
    drawn <- d[unlist(units[i]), , drop = FALSE]
    for (name in intersect(c("id", "cluster"), names(d))) {
      drawn[[name]] <- rep(seq_along(i), lengths(units[i]))
    }
    found <- tryCatch(suppressWarnings(statistic(drawn)), error = function(e) NULL)
    if (length(found) == size) found else rep(NA, size)
  })
}

# Intervals from the quantiles of each column of draws, and p by inverting them.
# `adjusted` moves a share of the draws, as BCa does.
percentiles <- function(table, values, against, adjusted = function(j, p, back) p) {
  family <- if (is.null(table$family)) rep(1, nrow(table)) else table$family
  joint <- adjustment %in% c("holm", "hochberg", "bonferroni") && is.null(table$n)
  beyond <- tail_area() / if (joint) as.vector(table(family)[factor(family)]) else 1
  found <- mapply(function(j, area, null) {
    x <- na.omit(values[, j])
    below <- mean(x < null) + mean(x == null) / 2
    c(quantile(x, adjusted(j, c(area, 1 - area), FALSE), type = 6),
      adjusted(j, below, TRUE))
  }, seq_len(nrow(table)), beyond, against)
  open <- function(end, default) if (is.null(table[[end]])) default else table[[end]]
  table[c("lower", "upper")] <- ends(found[1, ], found[2, ],
    open("lower", -Inf), open("upper", Inf))
  table$p <- ave(p_value(1 - found[3, ], found[3, ]), family,
    FUN = function(p) p.adjust(p, adjustment))
  table[setdiff(names(table), c("statistic", "df", "df2"))]
}

null_values <- function(table) {
  ifelse(table$term %in% c("risk ratio", "odds ratio"), 1, null)
}

#: results | boot=percentile,bca,t
#! R draws its own resamples, so the bootstrap's standard errors, intervals and
#  p-values will differ from ours by Monte Carlo error.
on_sample <- analyse
analyse <- function(d) {
  out <- on_sample(d)
#: results | boot=percentile,bca,t layout=two_groups,groups,factorial,repeated
  groups <- between
#: results | boot=percentile,bca,t layout!=two_groups,groups,factorial,repeated
  groups <- NULL
#: results | boot=percentile,bca
  drawn <- bootstrap(d, groups = groups, function(d) {
    again <- on_sample(d)
    c(again$estimates$estimate, again$across$estimate)
  })
  se <- apply(drawn$t, 2, function(x) sd(x[is.finite(x)]))
  out$estimates$se <- head(se, nrow(out$estimates))
  if (!is.null(out$across)) out$across$se <- tail(se, nrow(out$across))
#: results | boot=percentile
  out$estimates <- percentiles(out$estimates, drawn$t, null_values(out$estimates))
#: results | boot=bca
  adjusted <- function(j, p, back) {
    x <- na.omit(drawn$t[, j])
    bias <- qnorm(mean(x < drawn$t0[j]) + mean(x == drawn$t0[j]) / 2)
    influence <- boot::empinf(drawn, index = j, type = "jack")
    influence <- influence / ave(influence, drawn$strata, FUN = length)
    a <- sum(influence^3) / (6 * sum(influence^2)^1.5)
    if (!is.finite(a + bias) || p[1] %in% 0:1) return(p)
    z <- qnorm(p) + if (back) -bias else bias
    pnorm(if (back) z / (1 + a * z) - bias else bias + z / (1 - a * z))
  }
  out$estimates <- percentiles(out$estimates, drawn$t,
    null_values(out$estimates), adjusted)
#: results | boot=t
  # Ratios are studentized on the log scale, and correlations on Fisher's.
  pivot <- function(out) if (is.null(out$across)) out$estimates else out$across
  seen <- pivot(out)
  drawn <- bootstrap(d, groups = groups, function(d) {
    again <- pivot(on_sample(d))
    seen$estimate - seen$se * (again$estimate - seen$estimate) / again$se
  })$t
  own <- out$estimates$estimate
  for (j in which(abs(own - seen$estimate) > 1e-12)) {
    fisher <- isTRUE(all.equal(own[j], tanh(seen$estimate[j])))
    drawn[, j] <- if (fisher) tanh(drawn[, j]) else own[j] * exp(drawn[,
      j] - seen$estimate[j])
  }
  out$estimates <- percentiles(out$estimates, drawn, null_values(out$estimates))
  nulls <- null_values(out$estimates)
  out$estimates$statistic <- (seen$estimate - ifelse(own == seen$estimate,
    nulls, 0)) / seen$se
#: results | boot=percentile,bca,t
  out$ratios <- NULL
  out
}

#: results | boot=wild
#! R draws its own resamples, so the bootstrap's intervals and p-values will
#  differ from ours by Monte Carlo error.
on_sample <- analyse
analyse <- function(d) {
  out <- on_sample(d)
  fit <- lm(MODEL)
#: results | boot=wild se=none
  errors <- function(fit) standard_errors(coef(fit), sandwich::vcovHC(fit, "HC3"))
#: results | boot=wild se!=none
  errors <- function(fit) standard_errors(coef(fit),
    sandwich::vcovHC(fit, sandwich_type))
#: results | boot=wild
  se <- errors(fit)
  drawn <- matrix(nrow = draws, byrow = TRUE, replicate(draws, {
    signs <- sample(c(-1, 1), nrow(d), replace = TRUE)
    d$y <- fitted(fit) + signs * residuals(fit) / (1 - hatvalues(fit))
    again <- lm(MODEL)
    coef(fit) - se * (coef(again) - coef(fit)) / errors(again)
  }))
  out$estimates <- percentiles(out$estimates, drawn, 0)
  out$estimates[c("se", "statistic")] <- list(se, coef(fit) / se)
  out
}

#: results | boot=other
#! The script has no counterpart of this bootstrap. It gives our estimates, but
#  its tests and intervals are those without boot=.
#: results | permutation=other
#! The script has no permutation test for this method, so its p-values are those
#  without test=permutation.
#: results | permutation=simple
#! R draws its own permutations and never lists them all, so its p-value will
#  differ from ours by Monte Carlo error.
shuffled <- function(d) {
#: results | permutation=simple layout=one_sample
  d$y <- null + (d$y - null) * sample(c(-1, 1), nrow(d), replace = TRUE)
#: results | permutation=simple layout=paired
  shift <- null * (as.integer(d$group) - 1)
  swap <- rep(runif(nrow(d) / 2) < 0.5, each = 2) * c(1, -1)
  d$y <- (d$y - shift)[seq_len(nrow(d)) + swap] + shift
#: results | permutation=simple layout=two_groups,groups
  shift <- null * (as.integer(d$group) - 1)
  d$y <- sample(d$y - shift) + shift
#: results | permutation=simple layout!=one_sample,paired,two_groups,groups
  d[[variables[1]]] <- sample(d[[variables[1]]])
#: results | permutation=simple
  d
}
#: results | permutation=simple layout=groups
tested <- "tests"
extreme <- function(out) out$tests$statistic[1]
#: results | permutation=simple method=mann_whitney,signed_rank,sign_test
tested <- "estimates"
extreme <- function(out) -out$estimates$p
#: results | permutation=simple layout!=groups method!=mann_whitney,signed_rank,sign_test
tested <- "estimates"
extreme <- function(out) {
  t <- out$estimates$statistic
  switch(alternative, less = -t, greater = t, abs(t))
}
#: results | permutation=simple
unshuffled <- analyse
analyse <- function(d) {
  out <- unshuffled(d)
  again <- replicate(permutations, extreme(unshuffled(shuffled(d))))
  hits <- sum(again >= extreme(out) - 1e-9 * abs(extreme(out)))
  out[[tested]]$p[1] <- (1 + hits) / (1 + permutations)
  out
}

#: results | permutation=linear
#! R draws its own permutations and never lists them all, so its p-values will
#  differ from ours by Monte Carlo error.
unshuffled <- analyse
analyse <- function(d) {
  out <- unshuffled(d)
  # With one slope the response is shuffled; with more, the residuals (ter Braak).
  slopes <- out$estimates$term != "(Intercept)"
  noise <- if (sum(slopes) == 1 && !all(slopes)) d$y else residuals(lm(MODEL))
  extreme <- function(out) {
    t <- out$estimates$statistic
    switch(alternative, less = -t, greater = t, abs(t))
  }
  again <- replicate(permutations,
    extreme(unshuffled(replace(d, "y", list(sample(noise))))))
  hits <- rowSums(rbind(again >= extreme(out) - 1e-9 * abs(extreme(out))))
  out$estimates$p <- ifelse(slopes, (1 + hits) / (1 + permutations), NA)
  out
}

#: results | strata=no
result <- analyse(d)
#: results | strata=yes
result <- by_stratum(d, analyse)
#: results | strata=yes shared=no trials=no layout!=paired,repeated
result$strata <- compare_strata(result, table(d$stratum))
#: results | strata=yes shared=no trials=yes method=logistic,glm,firth
result$strata <- compare_strata(result, tapply(d$trials, d$stratum, sum))
#: results | strata=yes shared=no trials=yes method!=logistic,glm,firth
result$strata <- compare_strata(result, table(d$stratum))
#: results | strata=yes shared=no layout=paired,repeated
result$strata <- compare_strata(result, table(d$stratum[!duplicated(d$id)]))
#: results | strata=yes shared=yes
# The strata share subjects or clusters, so they are not compared.
#: results
print_tables(result)
