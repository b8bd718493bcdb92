# Means and spreads of groups.

#: helper
# Cohen's d and Hedges' g, with intervals from the noncentral t of d sqrt(n).
cohens_d <- function(d, n, df) {
  t <- d * sqrt(n)
  # pt() only approximates this past a noncentrality of 37.62.
  below <- function(ncp) integrate(function(u) pnorm(t * sqrt(qchisq(u,
    df) / df) - ncp),
    0, 1, rel.tol = 1e-9, stop.on.error = FALSE)$value
  end <- function(p) uniroot(function(ncp) below(ncp) - p, t + c(-1, 1),
    extendInt = "yes", tol = 1e-10)$root / sqrt(n)
  exact <- c(1, if (df > 1) exp(lgamma(df / 2) - lgamma((df - 1) / 2)) / sqrt(df / 2) else NA)
  data.frame(term = c("Cohen's d", "Hedges' g"), estimate = d * exact,
    lower = end((1 + level) / 2) * exact, upper = end((1 - level) / 2) * exact)
}

# Each pair's difference in means, with Welch's standard error or the pooled one.
mean_pairs <- function(y, g, pooled) {
  n <- tapply(y, g, length)
  squares <- tapply(y, g, function(x) sum((x - mean(x))^2))
  df <- sum(n - 1, na.rm = TRUE)
  errors <- if (pooled) sum(squares, na.rm = TRUE) / df / n else squares / (n - 1) / n
  pair <- combn(nlevels(g), 2)
  data.frame(term = rownames(level_pairs(g)),
    estimate = apply(pair, 2, function(i) diff(tapply(y, g, mean)[i])),
    se = apply(pair, 2, function(i) sqrt(sum(errors[i]))),
    df = if (pooled) df else apply(pair, 2,
      function(i) satterthwaite(errors[i], n[i] - 1)))
}

# t tests with adjusted p-values and Bonferroni's intervals.
adjusted_t <- function(x) {
  x <- wald(x$term, x$estimate, x$se, x$df, members = sum(!is.na(x$se)))
  x$p <- p.adjust(x$p, adjustment)
  x
}

jointly <- function(x, p, critical) {
  data.frame(x[1:3], statistic = x$estimate / x$se, df = x$df, p,
    ends(x$estimate - critical * x$se, x$estimate + critical * x$se))
}

anova_rows <- function(table) {
  residual <- trimws(rownames(table)) == "Residuals"
  data.frame(term = rownames(table), sum_sq = table$`Sum Sq`,
    statistic = table$`F value`,
    df = table$Df, df2 = ifelse(residual, NA, table$Df[residual]), p = table$`Pr(>F)`)
}

#: one_sample_t one_sample_z one_variance tukey_mclaughlin sign_test signed_rank | layout=one_sample
x <- d$y
term <- "y"
#: paired_t paired_z tukey_mclaughlin sign_test signed_rank | layout=paired
x <- minus(d$y[c(FALSE, TRUE)], d$y[c(TRUE, FALSE)])  # later less earlier
term <- difference_label(d$group)
#: welch_t student_t two_sample_z f_test two_sample_levene yuen mann_whitney brunner_munzel
earlier <- d$y[d$group == levels(d$group)[1]]
later <- d$y[d$group == levels(d$group)[2]]
n <- c(length(earlier), length(later)) + 0
term <- difference_label(d$group)
#: one_sample_t paired_t | population=no
test <- t.test(x, mu = null, alternative = alternative, conf.level = level)
out$estimates <- as_row(term, test, estimate = mean(x))
#: one_sample_t paired_t | population=no boot=none permutation=none
out$effects <- cohens_d((mean(x) - null) / sd(x), length(x), length(x) - 1)
#: one_sample_t one_sample_z proportion | population=yes
unsampled <- 1 - nrow(d) / if (is.null(d[["population"]])) population else d$population[1]
#: one_sample_t | population=yes
out$estimates <- wald(term, mean(x), sd(x) * sqrt(unsampled / length(x)),
  length(x) - 1, null)
#: one_sample_z paired_z | sigma=yes
se <- known_sd / sqrt(length(x))
#: one_sample_z paired_z | sigma=no
se <- sd(x) / sqrt(length(x))
#: one_sample_z | population=yes
se <- se * sqrt(unsampled)
#: one_sample_z paired_z
out$estimates <- wald(term, mean(x), se, against = null)
#: welch_t
test <- t.test(later, earlier, mu = null, alternative = alternative, conf.level = level)
#: student_t
test <- t.test(later, earlier, var.equal = TRUE, mu = null,
  alternative = alternative, conf.level = level)
#: welch_t student_t
difference <- mean(later) - mean(earlier)
out$estimates <- as_row(term, test, estimate = difference)
#: welch_t student_t | boot=none permutation=none
pooled <- sqrt(sum((d$y - ave(d$y, d$group))^2) / (sum(n) - 2))
out$effects <- cohens_d((difference - null) / pooled, prod(n) / sum(n), sum(n) - 2)
#: two_sample_z | sigma=yes
se <- sqrt(sum(known_sd^2 / n))
#: two_sample_z | sigma=no
se <- sqrt(sum(c(var(earlier), var(later)) / n))
#: two_sample_z
out$estimates <- wald(term, mean(later) - mean(earlier), se, against = null)

#: welch_anova
varied <- d[ave(d$y, d$group, FUN = length) > 1, ]  # one row gives no variance
out$tests <- as_row("group", oneway.test(y ~ group, data = varied))
#: one_way_anova
out$tests <- anova_rows(anova(lm(y ~ group, data = d)))
#: welch_anova one_way_anova | posthoc=tukey,scheffe,dunnett
x <- mean_pairs(d$y, d$group, pooled = TRUE)
k <- length(unique(d$group))
#: welch_anova one_way_anova | posthoc=games_howell
x <- mean_pairs(d$y, d$group, pooled = FALSE)
k <- sum(table(d$group) > 1)
#: welch_anova one_way_anova | posthoc=tukey,games_howell
# ptukey() loses its digits below about 1e-6, and ours does not.
p <- ptukey(sqrt(2) * abs(x$estimate / x$se), k, x$df, lower.tail = FALSE)
out$estimates <- jointly(x, p, qtukey(level, k, x$df) / sqrt(2))
#: welch_anova one_way_anova | posthoc=scheffe
p <- pf((x$estimate / x$se)^2 / (k - 1), k - 1, x$df, lower.tail = FALSE)
out$estimates <- jointly(x, p, sqrt((k - 1) * qf(level, k - 1, x$df)))
#: welch_anova one_way_anova | posthoc=dunnett
#! R integrates Dunnett's distribution by Monte Carlo, so its p-values and
#  intervals agree with ours to about three decimals.
test <- multcomp::glht(aov(y ~ group, data = droplevels(d)),
  multcomp::mcp(group = "Dunnett"), alternative = alternative)
x <- x[seq_len(nlevels(d$group) - 1), ]
p <- replace(x$se, !is.na(x$se), summary(test)$test$pvalues)
out$estimates <- jointly(x, p, abs(attr(confint(test, level = level)$confint,
  "calpha")))
#: welch_anova | posthoc=holm,bonferroni,bh
out$estimates <- adjusted_t(mean_pairs(d$y, d$group, pooled = FALSE))
#: one_way_anova | posthoc=holm,bonferroni,bh
out$estimates <- adjusted_t(mean_pairs(d$y, d$group, pooled = TRUE))
#: welch_anova one_way_anova
parts <- anova(lm(y ~ group, data = d))
squares <- parts$`Sum Sq`
error <- parts$`Mean Sq`[2]
out$effects <- data.frame(term = c("Eta squared", "Omega squared"), estimate = c(
  squares[1] / sum(squares), max(squares[1] - parts$Df[1] * error,
    0) / (sum(squares) + error)))

#: repeated_anova
subjects <- d[!duplicated(d$id), between, drop = FALSE]
subjects$y <- matrix(d$y, nrow(subjects), byrow = TRUE)
occasions <- d[d$id == d$id[1], repeated, drop = FALSE]
fit <- lm(y ~ BETWEEN, data = subjects,
  contrasts = lapply(subjects[between], function(x) "contr.sum"))
#: repeated_anova | ss=2,3
tests <- car::Anova(fit, idata = occasions, idesign = ~ WITHIN, type = ss)
#: repeated_anova | ss=1
# car has no type I, so each of its sums of squares gives way to the sequential one.
tests <- car::Anova(fit, idata = occasions, idesign = ~ WITHIN, type = 2)
for (term in tests$terms) {
  own <- setdiff(strsplit(term, ":")[[1]], c(repeated, "(Intercept)"))
  place <- Position(function(x) setequal(x, own),
    strsplit(labels(terms(fit)), ":"), nomatch = 0)
  added <- fit$effects[which(fit$assign[fit$qr$pivot[1:fit$rank]] == place), ,
    drop = FALSE]
  tests$SSP[[term]] <- crossprod(added %*% tests$P[[term]])
}
#: repeated_anova
wanted <- labels(terms(FORMULA))
out$tests <- do.call(rbind, lapply(wanted, function(term) {
  at <- Position(function(x) setequal(x, strsplit(term, ":")[[1]]),
    strsplit(tests$terms, ":"))
  unit <- solve(crossprod(tests$P[[at]]))
  error <- tests$SSPE[[at]] %*% unit
  df <- c(tests$df[[at]], tests$error.df) * ncol(error)
  squares <- c(sum(diag(tests$SSP[[at]] %*% unit)), sum(diag(error)))
  f <- squares[1] / df[1] / (squares[2] / df[2])
  epsilon <- squares[2]^2 / (ncol(error) * sum(error * t(error)))  # Greenhouse-Geisser
  data.frame(term, sum_sq = squares[1], statistic = f, df = df[1] * epsilon,
    df2 = df[2] * epsilon, p = pf(f, df[1] * epsilon, df[2] * epsilon,
      lower.tail = FALSE),
    epsilon, p_plain = pf(f, df[1], df[2], lower.tail = FALSE))
}))
#: repeated_anova | posthoc!=none
out$estimates <- do.call(rbind, lapply(variables, function(name) {
  x <- if (name %in% between) {
    mean_pairs(rowMeans(subjects$y), subjects[[name]], pooled = FALSE)
  } else {
    changes <- tapply(d$y, d[c("id", name)], mean) %*% t(level_pairs(d[[name]]))
    data.frame(term = colnames(changes), estimate = colMeans(changes),
      se = apply(changes, 2, sd) / sqrt(nrow(changes)), df = nrow(changes) - 1)
  }
  x$term <- paste0(name, ": ", x$term)
  adjusted_t(x)
}))

#: one_variance
df <- length(x) - 1
out$estimates <- data.frame(term, estimate = var(x), se = var(x) * sqrt(2 / df),
  ends(df * var(x) / qchisq(1 - tail_area(), df),
    df * var(x) / qchisq(tail_area(), df), 0))
#: one_variance | null=yes
statistic <- df * var(x) / null
out$estimates <- data.frame(out$estimates, statistic, df,
  p = p_value(pchisq(statistic, df), pchisq(statistic, df, lower.tail = FALSE)))
#: f_test
test <- var.test(later, earlier, ratio = null, alternative = alternative,
  conf.level = level)
out$estimates <- as_row(sub(" - ", " / ", term), test, estimate = test$estimate)
df <- n - 1
#: one_variance f_test | strata=yes
# Strata are compared on the log scale, less its known bias.
bias <- digamma(df / 2) - log(df / 2)
out$across <- data.frame(term = out$estimates$term, se = sqrt(sum(trigamma(df / 2))),
  estimate = log(out$estimates$estimate) - diff(tail(c(0, bias), 2)))
#: bartlett
out$tests <- as_row("group", bartlett.test(y ~ group,
  data = d[ave(d$y, d$group, FUN = length) > 1, ]))
#: levene two_sample_levene
test <- car::leveneTest(y ~ group, data = d, center = median)
out$tests <- data.frame(term = "group", statistic = test$`F value`[1],
  df = test$Df[1], df2 = test$Df[2], p = test$`Pr(>F)`[1])
#: two_sample_levene
test <- t.test(abs(later - median(later)), abs(earlier - median(earlier)),
  var.equal = TRUE, alternative = alternative, conf.level = level)
out$estimates <- as_row(term, test, estimate = -diff(test$estimate))
