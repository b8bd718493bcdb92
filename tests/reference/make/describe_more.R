# describe, normality, fit and power, over their options and on simulated data of many shapes.
set.seed(23)
n <- 150
d <- data.frame(
  g = sample(c("a", "b", "c"), n, TRUE), w = round(runif(n, 0.2, 4), 2), times = rpois(n, 2),
  normal = rnorm(n, 10, 3), positive = rgamma(n, 2.5, 0.4), share = rbeta(n, 0.8, 3), heavy = 5 + 2 * rt(n, 3),
  standard = rt(n, 4), ratio = rf(n, 6, 9), tied = round(rnorm(n, 20, 4)), count = rnbinom(n, size = 1.5, mu = 4),
  hits = rbinom(n, 12, 0.3)
)
d[4:9] <- lapply(d[4:9], signif, 6)
d$tied[sample(n, 12)] <- NA
write.csv(d, "tests/reference/data/simulated-shapes.csv", row.names = FALSE)

cases <- list()
add <- function(spec, r, ..., data = "simulated-shapes.csv", tolerance = 1e-9) {
  case <- list(name = gsub("[^A-Za-z0-9.]+", "-", spec), spec = spec, data = data, r = r, rows = list(...), tolerance = tolerance)
  cases[[length(cases) + 1]] <<- Filter(Negate(is.null), case)
}

summary_rows <- function(x, type = 7, trim = 0.2) {
  x <- x[!is.na(x)]; n <- length(x); z <- (x - mean(x)) / sd(x); q <- unname(quantile(x, 1:3 / 4, type = type))
  list(
    list(n = n, mean = mean(x), sd = sd(x), se = sd(x) / sqrt(n), skewness = n / (n - 1) / (n - 2) * sum(z^3),
         kurtosis = n * (n + 1) / (n - 1) / (n - 2) / (n - 3) * sum(z^4) - 3 * (n - 1)^2 / (n - 2) / (n - 3)),
    list(min = min(x), q1 = q[1], median = q[2], q3 = q[3], max = max(x), iqr = IQR(x, type = type)),
    list(mad = mad(x, constant = 1), mad_scaled = mad(x), trimmed_mean = mean(x, trim = trim),
         winsorized_mean = WRS2::winmean(x, trim), winsorized_variance = WRS2::winvar(x, trim))
  )
}
described <- function(spec, rows) do.call(add, c(list(spec, "mean, sd, quantile, mad, WRS2::winvar"), rows))
for (type in 1:9) {  # the sizes leave every remainder by 4
  described(sprintf("describe heavy | g, quantiles=%d", type), do.call(c, unname(lapply(split(d$heavy, d$g), summary_rows, type))))
  described(sprintf("describe normal, quantiles=%d, where=times != 3", type), summary_rows(d$normal[d$times != 3], type))
}
described("describe tied, freq=times, trim=0.1", summary_rows(rep(d$tied, d$times), trim = 0.1))
fit <- coef(summary(lm(heavy ~ 1, d, weights = w)))
add("describe heavy, weights=w", "lm(heavy ~ 1, weights = w)", list(mean = fit[1], se = fit[2]))
add("describe g, weights=w", "prop.table(xtabs(w ~ g))", list(level = "b", share = prop.table(xtabs(w ~ g, d))[["b"]]))

tested <- function(spec, x) {
  row <- function(term, test) list(term = term, statistic = unname(test$statistic), p = test$p.value)
  rows <- list(row("Shapiro-Wilk", shapiro.test(x)))
  if (length(x) > 4) rows <- c(rows, list(row("Kolmogorov-Smirnov (Lilliefors)", nortest::lillie.test(x)), row("Pearson chi-squared", nortest::pearson.test(x))))
  if (length(x) > 7) rows <- c(rows, list(row("Anderson-Darling", nortest::ad.test(x))))
  do.call(add, c(list(spec, "shapiro.test, nortest", tolerance = 1e-6), rows))
}
for (name in c("normal", "positive", "share", "heavy", "standard", "ratio", "hits")) tested(paste("normality", name), d[[name]])
for (size in c(3, 4, 5, 6, 8, 11, 12, 20, 40)) tested(sprintf("normality [%s]", toString(d$normal[1:size])), d$normal[1:size])
tested("normality normal, freq=times", rep(d$normal, d$times))
tested("normality normal ~ g", resid(lm(normal ~ g, d)))
tested("normality normal ~ heavy, freq=times", rep(resid(lm(normal ~ heavy, d, weights = times)), d$times))
tested("normality normal ~ heavy | g", resid(lm(normal ~ heavy, d, subset = g == "b")))

fitted <- function(column, dist, density, start) {
  minus <- function(theta) -sum(do.call(density, c(list(d[[column]]), as.list(unname(theta)), log = TRUE)))
  control <- list(parscale = abs(start), ndeps = rep(1e-5, length(start)), reltol = 1e-16, maxit = 1000)
  best <- suppressWarnings(optim(start, minus, method = "BFGS", control = control))
  se <- sqrt(diag(solve(optimHess(best$par, minus, control = list(ndeps = 1e-4 * abs(best$par))))))
  rows <- Map(function(term, estimate, se) list(term = term, estimate = estimate, se = se), names(start), best$par, se)
  total <- list(log_likelihood = -best$value, aic = 2 * best$value + 2 * length(start))
  do.call(add, c(list(sprintf("fit %s, dist=%s", column, dist), "optim, optimHess", total, tolerance = 1e-5), unname(rows)))
}
fitted("positive", "lognormal", dlnorm, c(meanlog = 1.5, sdlog = 0.7))
fitted("positive", "exponential", dexp, c(rate = 0.2))
fitted("share", "gamma", dgamma, c(shape = 1, rate = 4))
fitted("ratio", "weibull", dweibull, c(shape = 1, scale = 1))
fitted("share", "beta", dbeta, c(shape1 = 1, shape2 = 3))
fitted("heavy", "cauchy", dcauchy, c(location = 5, scale = 2))
fitted("heavy", "t", function(x, m, s, df, log) dt((x - m) / s, df, log = TRUE) - base::log(s), c(location = 5, scale = 2, df = 3))
fitted("standard", "standard_t", dt, c(df = 4))
fitted("positive", "chisq", dchisq, c(df = 6))
fitted("ratio", "f", df, c(df1 = 6, df2 = 9))
fitted("hits", "binomial(12)", function(x, p, log) dbinom(x, 12, p, log = log), c(prob = 0.3))
fitted("count", "geometric", dgeom, c(prob = 0.2))
fitted("count", "negbin", function(x, size, mu, log) dnbinom(x, size, mu = mu, log = log), c(size = 1.5, mu = 4))
observed <- table(cut(d$times, c(-1:4, Inf)))
statistic <- unname(chisq.test(observed, p = diff(ppois(c(-1:4, Inf), mean(d$times))))$statistic)
add("fit times, dist=poisson", "chisq.test", list(statistic = statistic, df = 4, p = pchisq(statistic, 4, lower.tail = FALSE)))
add("fit positive, dist=exponential, by=moments", "ks.test",
    list(distance = unname(ks.test(d$positive, "pexp", 1 / mean(d$positive))$statistic)))

powers <- list(
  one_sample = function(n, e, a, s) pwr::pwr.t.test(n, e, a, type = "one.sample", alternative = s),
  paired = function(n, e, a, s) pwr::pwr.t.test(n, e, a, type = "paired", alternative = s),
  two_sample = function(n, e, a, s) pwr::pwr.t.test(n, e, a, alternative = s),
  proportion = function(n, e, a, s) pwr::pwr.p.test(e, n, a, alternative = s),
  two_proportions = function(n, e, a, s) pwr::pwr.2p.test(e, n, a, alternative = s),
  correlation = function(n, e, a, s) pwr::pwr.r.test(n, e, a, alternative = s),
  `anova(5)` = function(n, e, a, s) pwr::pwr.anova.test(5, n, e, a),
  `chisq(4)` = function(n, e, a, s) pwr::pwr.chisq.test(e, n, 4, a),
  `regression(3)` = function(n, e, a, s) pwr::pwr.f2.test(3, n - 4, e, a)
)
# R gives the power; the other three must come back from it.
for (design in names(powers)) for (side in if (grepl("(", design, fixed = TRUE)) "two.sided" else c("two.sided", "greater", "less")) {
  row <- list(n = 37, effect = if (side == "less") -0.31 else 0.31, alpha = 0.02)
  row$power <- powers[[design]](row$n, row$effect, row$alpha, side)$power
  for (unknown in if (side == "greater") "power" else names(row)) {
    given <- row[names(row) != unknown]
    options <- c(sprintf("%s=%.12g", names(given), unlist(given)), if (side != "two.sided") paste0("alternative=", side))
    add(sprintf("power %s, %s", design, toString(options)), "pwr", row, data = NULL, tolerance = 1e-6)
  }
}
add("power proportion, margin=0.03, p=0.2, ci=0.9", "qnorm", list(n = qnorm(0.95)^2 * 0.16 / 0.03^2, n_rounded = 481), data = NULL)
add("power two_sample, margin=2, sigma=15", "qnorm", list(n = 2 * (qnorm(0.975) * 7.5)^2, n_total = 866), data = NULL)

lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(13))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/reference/cases/describe_more.json")
