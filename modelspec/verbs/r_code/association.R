# Correlations. A coefficient is a function of a pair's complete rows `x` and `y`, and of their given columns `z`.

#: helper
# The interval is symmetric on Fisher's scale, where the standard error is z_se.
correlation <- function(r, z_se, statistic, df = Inf, p = t_p(statistic, df)) {
  margin <- -qnorm(tail_area()) * z_se
  data.frame(estimate = r, se = (1 - r^2) * z_se, statistic,
    df = replace(df, df == Inf, NA), p,
    ends(tanh(atanh(r) - margin), tanh(atanh(r) + margin), -1, 1), z_se,
      row.names = NULL)
}

# Pearson's r of what the given columns leave, with the t test of cor.test.
pearson_r <- function(x, y, z, growth = 0) {
  left <- lm.fit(model.matrix(~., data.frame(z, one = 1 + 0 * seq_along(x))),
    cbind(as.numeric(x), as.numeric(y)))
  r <- cor(left$residuals)[1, 2]
  df <- length(x) - 1 - left$rank
  correlation(r, sqrt((1 + growth * r^2) / (df - 1)), r * sqrt(df / (1 - r^2)), df)
}

# n times the variance of atanh r for centred scores, from each case's influence.
# bounds_a and bounds_b give the part that acts through where the bounds lie.
sandwich_factor <- function(a, b, bounds_a = function(slopes) 0, bounds_b = bounds_a) {
  size <- sqrt(sum(a^2) * sum(b^2))
  r <- sum(a * b) / size
  by_a <- b / size - r * a / sum(a^2)
  by_b <- a / size - r * b / sum(b^2)
  influence <- (a * by_a + b * by_b) / 2 + bounds_a(by_a) + bounds_b(by_b)
  length(a) * sum((influence - mean(influence))^2) / (1 - r^2)^2
}

# The sandwich times `scale`, but no less than on normal data.
resistant_z_se <- function(a, b, r, growth, scale = 1) {
  sandwich <- scale * sandwich_factor(a$values, b$values, a$bounds, b$bounds)
  sqrt(max(sandwich, 1 + growth * r^2) / (length(a$values) - 3))
}

# The mean gap between the values near the kth smallest.
spacing <- function(v, k) {
  reach <- floor(sqrt(length(v)) / 2 + 0.5)
  mean(diff(sort(v)[max(k - reach, 1):min(k + reach, length(v))]))
}

# Stretch a margin that leads towards 0 and shrink one that leads away; add any bias to
# the far end; and allow for a share of the population, unseen, with the opposite trend.
leaning <- function(found, n, lean = 2, bias = 0) {
  r <- found$estimate
  margins <- c(1, -1) * qnorm(tail_area()) * found$z_se
  plain <- tanh(atanh(r) + margins)
  margins <- margins * exp(c(1, -1) * lean * plain * abs(plain) / sqrt(n))
  both <- tanh(atanh(r) + margins + c(min(bias, 0), max(bias, 0)))
  diluted <- r * (2 * tail_area()^(1 / n) - 1)
  found[c("lower", "upper")] <- ends(min(both[1], diluted), max(both[2], diluted), -1, 1)
  found
}

# A partial correlation has Bonett and Wright's interval.
spearman_rho <- function(x, y, z) {
  z[] <- lapply(z, function(v) if (is.numeric(v) || is.ordered(v)) rank(v) else v)
  x <- rank(signif(as.numeric(x), 13)) - (length(x) + 1) / 2
  y <- rank(signif(as.numeric(y), 13)) - (length(y) + 1) / 2
  found <- pearson_r(x, y, z, growth = 0.5)
  if (length(z)) return(found)
  r <- found$estimate
  n <- length(x)
  z_se <- sqrt((max(sandwich_factor(x, y), 1) + r^2 / 2) / (n - 3))
  moran <- 3 * (r - 2 / pi * asin(r)) / (n - 2) / (1 - r^2)
  leaning(correlation(r, z_se, found$statistic, found$df), n, 4 * n / (n + 50), moran)
}

# With DeLong's variance and the Mann-Whitney test.
rank_biserial <- function(x, y, z) {
  if (nlevels(y) != 2) return(rank_biserial(y, x))
  x <- as.numeric(x)
  later <- y == levels(y)[2]
  lead <- 2 * (rank(x) - ave(x, later, FUN = rank)) / ifelse(later,
    sum(!later), sum(later)) - 1
  r <- mean(lead[later])
  se <- sqrt(sum(tapply(lead, later, var) / table(later)))
  p <- wilcox.test(x[later], x[!later], alternative, exact = FALSE)$p.value
  statistic <- switch(alternative, less = qnorm(p), greater = -qnorm(p),
    -sign(r) * qnorm(p / 2))
  correlation(r, se / (1 - r^2), statistic, p = p)
}

each_pair <- function(d, coefficient) {
  do.call(rbind, combn(variables, 2, simplify = FALSE, function(pair) {
    both <- d[complete.cases(d[pair]), ]
    data.frame(term = toString(pair), n = nrow(both),
      coefficient(both[[pair[1]]], both[[pair[2]]], both[given]))
  }))
}

#: pearson point_biserial | given=no
coefficient <- function(x, y, z) {
  test <- cor.test(as.numeric(x), as.numeric(y))
  correlation(test$estimate, 1 / sqrt(length(x) - 3), test$statistic, test$parameter)
}
#: pearson point_biserial | given=yes
coefficient <- pearson_r
#: spearman
coefficient <- spearman_rho
#: rank_biserial
coefficient <- rank_biserial
#: semipartial
coefficient <- function(x, y, z) {
  partial <- pearson_r(x, y, z)
  unexplained <- 1 - summary(lm(as.numeric(x) ~ ., z))$r.squared
  r <- partial$estimate * sqrt(unexplained)
  variance <- unexplained * (1 - partial$estimate^2)^2 + r^2 * (1 - unexplained)
  correlation(r, sqrt(variance) * partial$z_se / (1 - r^2), partial$statistic,
    partial$df)
}
#: kendall
coefficient <- function(x, y, z) {
  x <- as.numeric(x)
  y <- as.numeric(y)
  n <- length(x)
  test <- suppressWarnings(cor.test(x, y, alternative, "kendall"))
  normal <- cor.test(x, y, method = "kendall", exact = FALSE)$statistic
  # Fieller, Hartley and Pearson's variance, widened as ties widen it under the null.
  widening <- (test$estimate / normal)^2 / (2 * (2 * n + 5) / (9 * n * (n - 1)))
  # The U-statistic's variance, from each case's concordance in a table of ranks.
  classes <- function(v) factor(floor((rank(v) - 0.5) * 32 / n), 0:31)
  counts <- unclass(table(classes(x), classes(y)))
  signs <- sign(outer(1:32, 1:32, "-"))
  leads <- signs %*% counts %*% t(signs)
  share <- function(sizes) (n - sizes) / sum(sizes * (n - sizes))
  influence <- leads - sum(counts * leads) / 2 *
    outer(share(rowSums(counts)), share(colSums(counts)), "+")
  untied <- function(v) choose(n, 2) - sum(choose(table(v), 2))
  sandwich <- n * sum(counts * influence^2) / (untied(x) * untied(y)) /
    (1 - test$estimate^2)^2
  z_se <- sqrt(max(sandwich, 0.437 * widening) / (n - 4))
  leaning(correlation(test$estimate, z_se, normal, p = test$p.value), n)
}
#: winsorized_correlation
coefficient <- function(x, y, z) {
  test <- WRS2::wincor(x, y, tr = trim)
  cut <- floor(trim * length(x))
  scores <- function(v) {
    w <- winsorize(v)
    moved <- function(slopes, beyond, on, k) {
      pulled_in <- beyond + on * (cut + 0.5 - sum(beyond)) / sum(on)
      (cut > 0) * pulled_in * sum(slopes * pulled_in) * spacing(v, k)
    }
    list(values = w - mean(w), bounds = function(slopes)
      moved(slopes, v > max(w), v == max(w), length(v) - cut) -
        moved(slopes, v < min(w), v == min(w), cut + 1))
  }
  z_se <- resistant_z_se(scores(x), scores(y), test$cor, 5 * trim, 1 - 3 / length(x))
  leaning(correlation(test$cor, z_se, test$test, kept(x) - 2), length(x), lean = 1)
}
#: percentage_bend
coefficient <- function(x, y, z) {
  test <- WRS2::pbcor(x, y, beta = bend)
  psi <- function(u) pmin(pmax(u, -1), 1)
  scores <- function(v) {
    gaps <- abs(v - median(v))
    k <- floor((1 - bend) * length(v))
    u <- (v - median(v)) / sort(gaps)[k]
    inside <- abs(u) <= 1
    bent <- psi(u - sum(psi(u)) / sum(inside))
    list(values = bent, bounds = function(slopes) {
      shift <- mean(slopes[inside])
      stretch <- sum(((slopes - shift) * bent)[inside]) * spacing(gaps, k) / sort(gaps)[k]
      inside * stretch - bent * shift
    })
  }
  z_se <- resistant_z_se(scores(x), scores(y), test$cor, 0.5)
  leaning(correlation(test$cor, z_se, test$test, length(x) - 2), length(x))
}
#: biserial polyserial
coefficient <- function(x, y, z) {
  if (is.factor(x)) return(coefficient(y, x))
  y <- as.numeric(factor(y))
  n <- length(y)
  r <- polycor::polyserial(x, y)
  # The delta method, by each case's influence on the covariance, the SD and the cuts.
  below <- head(cumsum(table(y)), -1) / n
  density <- sum(dnorm(qnorm(below)))
  u <- (x - mean(x)) / sqrt(mean((x - mean(x))^2))
  on_cuts <- sweep(outer(y, seq_along(below), "<="), 2, below) %*% qnorm(below)
  influence <- (u * (y - mean(y)) + r * on_cuts) / density - r * (u^2 + 1) / 2
  se <- sqrt(sum(influence^2) / (n * (n - 2)))
  correlation(r, se / (1 - r^2), cor.test(x, y)$statistic, n - 2)
}
#: polychoric
#! polycor's optimizer stops at about four digits.
coefficient <- function(x, y, z) {
  counts <- table(factor(x), factor(y))
  fit <- polycor::polychor(counts, std.err = TRUE, control = list(reltol = 1e-14))
  gain <- g_squared(counts, outer(rowSums(counts),
    colSums(counts)) / sum(counts)) - fit$chisq
  correlation(fit$rho, sqrt(fit$var[1]) / (1 - fit$rho^2),
    sign(fit$rho) * sqrt(max(gain, 0)))
}
#: correlation_matrix
coefficient <- function(x, y, z) {
  some <- function(kind) kind(x) || kind(y)
  if (some(function(v) nlevels(v) > 2 && !is.ordered(v))) {
    test <- suppressWarnings(chisq.test(table(factor(x), factor(y)), correct = FALSE))
    v <- cramers_v(test)
    return(data.frame(v[1], se = NA, as_row("", test)[-1], v[2:3], z_se = NA))
  }
  if (!some(function(v) nlevels(v) > 2)) return(pearson_r(x, y, z))
  binary <- some(function(v) nlevels(v) == 2) && !length(z)
  if (binary) rank_biserial(x, y) else spearman_rho(x, y, z)
}
#: pearson point_biserial semipartial spearman kendall rank_biserial winsorized_correlation percentage_bend biserial polyserial polychoric correlation_matrix
found <- each_pair(d, coefficient)
out$estimates <- found[names(found) != "z_se"]
out$across <- data.frame(found[1:2], estimate = atanh(found$estimate), se = found$z_se)
#: pearson spearman kendall winsorized_correlation percentage_bend polychoric correlation_matrix | layout=matrix
out$estimates$p <- p.adjust(found$p, adjustment)
