# Proportions and tables of counts.

#: helper
wilson <- function(k, n, z) {
  margin <- z * sqrt(k * (n - k) / n + z^2 / 4)
  list(lower = (k + z^2 / 2 - margin) / (n + z^2),
    upper = (k + z^2 / 2 + margin) / (n + z^2))
}

g_squared <- function(observed, expected) {
  2 * sum((observed * log(observed / expected))[observed > 0])
}

# Where a falling function reaches z and -z within a range; else its ends.
invert <- function(score, z, range) sapply(c(z, -z), function(target) {
  inside <- range + c(1, -1) * 1e-11 * diff(range)
  if (!isTRUE(score(inside[1]) > target)) return(range[1])
  if (!isTRUE(score(inside[2]) < target)) return(range[2])
  uniroot(function(x) score(x) - target, inside, tol = 1e-13)$root
})

# The score intervals of the risk ratio (Koopman) and odds ratio (Cornfield).
ratio_scores <- function(k, n, z) {
  risk <- invert(z = z, range = c(-25, 25), function(log_ratio) {
    ratio <- exp(log_ratio)
    middle <- ratio * (n[2] + k[1]) + k[2] + n[1]
    p <- 2 * sum(k) / (middle + sqrt(max(middle^2 - 4 * sum(n) * ratio * sum(k), 0)))
    variance <- ratio * p * ((1 - ratio * p) / n[2] + ratio * (1 - p) / n[1])
    (k[2] / n[2] - ratio * k[1] / n[1]) / sqrt(max(variance, 0))
  })
  cells <- function(x) c(x, n[1] - sum(k) + x, n[2] - x, sum(k) - x)
  fitted <- invert(function(x) (k[2] - x) * sqrt(sum(1 / cells(x))), z,
    c(max(sum(k) - n[1], 0), min(sum(k), n[2])))
  odds <- sapply(fitted, function(x) prod(cells(x)[1:2]) / prod(cells(x)[3:4]))
  rbind(exp(ifelse(abs(risk) == 25, risk * Inf, risk)), odds)
}

# sqrt(X-squared / n), and its interval from the noncentral chi-squared.
phi <- function(test) {
  x <- unname(test$statistic)
  limits <- sapply(c(1 + level, 1 - level) / 2, function(p) {
    gap <- function(ncp) pchisq(x, test$parameter, ncp) - p
    if (gap(0) <= 0) 0 else uniroot(gap, c(0, 4 * x + 100), tol = 1e-10)$root
  })
  sqrt(data.frame(estimate = x, lower = limits[1],
    upper = limits[2]) / sum(test$observed))
}

cramers_v <- function(test) {
  v <- phi(test) / sqrt(min(dim(test$observed)) - 1)
  replace(v, v > 1, 1)
}

#: proportion
k <- sum(d$y == levels(d$y)[2])
n <- nrow(d)
share <- k / n
#: proportion | population=yes
k <- k / unsampled  # a finite population acts as a larger sample
n <- n / unsampled
#: proportion
se <- sqrt(share * (1 - share) / n)
#: proportion | test=exact
test <- binom.test(k, n, null, alternative, level)
out$estimates <- as_row("y", test[c("p.value", "conf.int")], estimate = share, se = se)
#: proportion | test=score
limits <- suppressWarnings(prop.test(k, n, null, alternative, level,
  correct = FALSE))$conf.int
z <- (share - null) / sqrt(null * (1 - null) / n)  # the signed root of its X-squared
#: proportion | test=wald
limits <- pmin(pmax(share + c(1, -1) * qnorm(tail_area()) * se, 0), 1)
z <- (share - null) / se
#: proportion | test=lrt
root <- function(p) sign(share - p) * sqrt(max(g_squared(c(k, n - k),
  n * c(p, 1 - p)), 0))
limits <- invert(root, -qnorm(tail_area()), c(0, 1))
z <- root(null)
#: proportion | test!=exact
out$estimates <- data.frame(term = "y", estimate = share, se, statistic = z,
  p = t_p(z, Inf), ends(limits[1], limits[2], 0, 1))
#: proportion | strata=yes
out$across <- data.frame(term = "y", estimate = share,
  se = se * sqrt(nrow(d) / (nrow(d) - 1)))

#: mcnemar
counts <- table(earlier = d$y[c(TRUE, FALSE)], later = d$y[c(FALSE, TRUE)])
gained <- counts[1, 2]
lost <- counts[2, 1]
n <- sum(counts) + 0
change <- (gained - lost) / n
score <- function(x) {  # Tango's, against a change of x
  middle <- (2 * n - gained + lost) * x - gained - lost
  fitted <- (sqrt(max(middle^2 + 8 * n * lost * x * (1 - x), 0)) - middle) / (4 * n)
  (gained - lost - n * x) / sqrt(n * (2 * fitted + x * (1 - x)))
}
tango <- invert(score, -qnorm(tail_area()), c(-1, 1))
out$estimates <- data.frame(term = difference_label(d$group), estimate = change,
  se = sqrt(((gained + lost) / n - change^2) / n), ends(tango[1], tango[2], -1, 1))
#: mcnemar | test=score margin=no
x <- unname(mcnemar.test(counts, correct = FALSE)$statistic)
#: mcnemar | test=score margin=yes
x <- score(null)^2
#: mcnemar | test=score
out$estimates <- data.frame(out$estimates, statistic = x, df = 1,
  p = t_p(sign(change - null) * sqrt(x), Inf))
#: mcnemar | test=exact
out$estimates$p <- binom.test(gained, gained + lost, alternative = alternative)$p.value
#: mcnemar | strata=yes
out$across <- transform(out$estimates[1:3], se = se * sqrt(n / (n - 1)))

#: two_proportions
counts <- table(d$group, d$y)
k <- as.numeric(counts[, 2])
n <- as.numeric(rowSums(counts))
stopifnot(n > 0)
# The risk difference, and the logs of the risk ratio and odds ratio.
contrasts <- function(k, n) data.frame(
  term = c(difference_label(d$group), "risk ratio", "odds ratio"),
  estimate = c(diff(k / n), diff(log(k / n)), diff(log(k / (n - k)))),
  se = sqrt(c(sum(k * (n - k) / n^3), sum(1 / k - 1 / n), sum(1 / k + 1 / (n - k)))))
x <- contrasts(k, n)
if (any(counts == 0)) x$se[2:3] <- NA
z <- -qnorm(tail_area())
limits <- x$estimate + outer(x$se, c(-z, z))
limits <- rbind(pmin(pmax(limits[1, ], -1), 1), exp(limits[2:3, ]))  # Wald, Katz, Woolf
if (any(counts == 0)) limits[2:3, ] <- ratio_scores(k, n, z)
estimate <- c(x$estimate[1], exp(x$estimate[2:3]))
#: two_proportions | test!=wald
own <- wilson(k, n, z)  # Newcombe's interval joins these
limits[1, ] <- estimate[1] + c(-1, 1) * sqrt(c(
  sum((k / n - c(own$upper[1], own$lower[2]))^2),
    sum((k / n - c(own$lower[1], own$upper[2]))^2)))
#: two_proportions | test=score margin=no
statistic <- sign(estimate[1]) * sqrt(suppressWarnings(chisq.test(counts,
  correct = FALSE))$statistic)
#: two_proportions | test=lrt margin=no
statistic <- sign(estimate[1]) * sqrt(g_squared(counts,
  outer(n, colSums(counts)) / sum(n)))
#: two_proportions | test=score,lrt margin=yes
# The likeliest proportions that differ by the margin.
slope <- function(p) sum((k - n * (p + c(0, null))) / (p + c(0, null)) / (1 - p - c(0, null)))
fitted <- invert(slope, 0, c(max(0, -null), min(1, 1 - null)))[1] + c(0, null)
expected <- n * cbind(1 - fitted, fitted)
#: two_proportions | test=score margin=yes
statistic <- sign(estimate[1] - null) * sqrt(sum((counts - expected)^2 / expected))
#: two_proportions | test=lrt margin=yes
statistic <- sign(estimate[1] - null) * sqrt(g_squared(counts, expected))
#: two_proportions | test=wald
statistic <- (x$estimate - null) / x$se
#: two_proportions | margin=yes
statistic <- c(statistic[1], NA, NA)  # a margin says nothing of the ratios
#: two_proportions | test=exact
#! fisher.test finds the odds ratio and its interval to about four digits.
test <- fisher.test(counts, alternative = alternative, conf.level = level)
estimate[3] <- test$estimate
limits[3, ] <- test$conf.int
out$tests <- data.frame(term = "Fisher's exact test", p = test$p.value)
tested <- out$tests["p"]
#: two_proportions | test!=exact
tested <- data.frame(statistic, p = t_p(statistic, Inf))
out$tests <- data.frame(term = "chi-squared",
  statistic = tested$statistic[1]^2, df = 1, p = tested$p[1])
#: two_proportions
out$estimates <- data.frame(term = x$term, estimate,
  se = x$se * c(1, estimate[2:3]), tested,
  ends(limits[, 1], limits[, 2], c(-1, 0, 0), c(1, Inf, Inf)), row.names = NULL)
half <- 0.5 * any(counts == 0)
out$across <- contrasts(k + half, n + 2 * half)
out$across[1, 2:3] <- c(estimate[1], sqrt(sum(k * (n - k) / n^2 / (n - 1))))

#: goodness_of_fit | null=yes
test <- suppressWarnings(chisq.test(table(d$y), p = null))
#: goodness_of_fit | null=no
test <- suppressWarnings(chisq.test(table(d$y)))
#: independence | layout=two_groups,groups
counts <- table(droplevels(d[c("group", "y")]))
#: independence | layout!=two_groups,groups
counts <- table(droplevels(d[variables]))
#: independence
stopifnot(dim(counts) > 1)
test <- suppressWarnings(chisq.test(counts, correct = FALSE))
#: goodness_of_fit independence | test=score
out$tests <- as_row("Pearson's chi-squared", test)
#: goodness_of_fit independence | test=lrt
x <- g_squared(test$observed, test$expected)
out$tests <- data.frame(term = "likelihood-ratio chi-squared", statistic = x,
  df = unname(test$parameter), p = pchisq(x, test$parameter, lower.tail = FALSE))
#: independence | test=exact
#! If the tables are too many to list, R draws some at random, as we do, and the
#  p-values then differ by Monte Carlo error.
exact <- tryCatch(fisher.test(counts, workspace = 2e7),
  error = function(e) fisher.test(counts, simulate.p.value = TRUE, B = 99999))
out$tests <- data.frame(term = "Fisher's exact test", p = exact$p.value)
#: goodness_of_fit | test=exact
#! Base R has no exact multinomial test, so the script draws tables at random,
#  and its p-value will differ from ours by Monte Carlo error.
shares <- test$expected / nrow(d)
chance <- function(x) colSums(x * log(as.vector(shares)) - lgamma(x + 1))
rarer <- chance(rmultinom(99999, nrow(d),
  shares)) <= chance(cbind(test$observed)) + 1e-7
out$tests <- data.frame(term = "exact multinomial test", p = (1 + sum(rarer)) / 1e5)
#: independence
out$estimates <- data.frame(term = "Cramer's V", cramers_v(test))
#: goodness_of_fit
share <- as.vector(test$observed) / nrow(d)
out$estimates <- data.frame(term = levels(d$y), estimate = share,
  se = sqrt(share * (1 - share) / nrow(d)),
    wilson(share * nrow(d), nrow(d), qnorm((1 + level) / 2)),
  adjusted = as.vector(test$stdres))
#: goodness_of_fit | strata=yes
out$across <- transform(out$estimates[1:3], se = se * sqrt(nrow(d) / (nrow(d) - 1)))
