# Trimmed means, medians, M-estimates and ranks of groups.

#: helper
kept <- function(x) NROW(x) - 2 * floor(trim * NROW(x))

winsorize <- function(x) {
  limits <- sort(x)[c(1, length(x)) + c(1, -1) * floor(trim * length(x))]
  pmin(pmax(x, limits[1]), limits[2])
}

# Yuen's variance of a trimmed mean; of several columns, their covariances.
yuen_variance <- function(x) {
  drop(var(apply(cbind(x), 2, winsorize))) * (NROW(x) - 1) / (kept(x) * (kept(x) - 1))
}

tukey_variance <- function(x) var(winsorize(x)) / (1 - 2 * trim)^2 / length(x)

# A matrix of subjects by occasions for each cell of the factors between subjects.
cell_values <- function(d) {
  cell <- if (length(between)) interaction(d[between], lex.order = TRUE) else 1
  lapply(split(d$y, cell), matrix,
    ncol = prod(vapply(d[repeated], nlevels, 1)), byrow = TRUE)
}

# For each term, its contrasts of those cells and of the occasions.
term_contrasts <- function(d, formula, coding) {
  roles <- attr(terms(formula), "factors")
  sapply(colnames(roles), simplify = FALSE, function(term) {
    part <- function(name) switch(roles[name, term] + 1,
      t(rep(1 / nlevels(d[[name]]), nlevels(d[[name]]))), coding(d[[name]]),
      `rownames<-`(diag(nlevels(d[[name]])), levels(d[[name]])))
    cross <- function(names) Reduce(function(a, b) kronecker(a, b,
      make.dimnames = TRUE),
      lapply(names, part), diag(1))
    list(between = cross(between), within = cross(repeated))
  })
}

# `measure(scores, weights)` gives a row for one contrast of the cells' scores.
# Occasions are contrasted within each subject first.
each_contrast <- function(d, formula, measure) {
  cells <- cell_values(d)
  contrasts <- term_contrasts(d, formula, level_pairs)
  do.call(rbind, unname(Map(function(term, family) {
    at <- expand.grid(within = seq_len(nrow(term$within)),
      between = seq_len(nrow(term$between)))
    rows <- Map(function(i, j) {
      measure(lapply(cells, function(y) drop(y %*% term$within[j, ])),
        term$between[i, ])
    }, at$between, at$within)
    label <- paste(rownames(term$between)[at$between],
      rownames(term$within)[at$within], sep = ":")
    data.frame(term = gsub("^:+|:+$|:(?=:)", "", label, perl = TRUE), family,
      do.call(rbind, rows))
  }, contrasts, names(contrasts))))
}

trimmed_contrasts <- function(d, formula) {
  x <- each_contrast(d, formula, function(scores, weights) {
    errors <- weights^2 * sapply(scores,
      if (length(scores) > 1) yuen_variance else tukey_variance)
    data.frame(estimate = sum(weights * sapply(scores, mean, trim)),
      se = sqrt(sum(errors)),
      df = satterthwaite(errors, sapply(scores, kept) - 1))
  })
  size <- if (adjustment %in% c("BH", "none")) 1 else ave(x$se, x$family, FUN = length)
  found <- data.frame(wald(x$term, x$estimate, x$se, x$df, members = size),
    family = x$family)
  found$p <- ave(found$p, x$family, FUN = function(p) p.adjust(p, adjustment))
  found
}

# Johansen's Q for each term, its df, and his correction A.
johansen <- function(d, formula) {
  cells <- cell_values(d)
  means <- unlist(lapply(cells, apply, 2, mean, trim))
  v <- as.matrix(Matrix::bdiag(lapply(cells, yuen_variance)))
  cell <- rep(seq_along(cells), each = ncol(cells[[1]]))
  contrasts <- term_contrasts(d, formula, function(g) t(contr.helmert(nlevels(g))))
  data.frame(term = names(contrasts), row.names = NULL,
    t(sapply(contrasts, function(term) {
    contrast <- kronecker(term$between, term$within)
    weight <- t(contrast) %*% solve(contrast %*% v %*% t(contrast), contrast)
    a <- sapply(seq_along(cells), function(g) {
      own <- (v %*% weight)[cell == g, cell == g, drop = FALSE]
      (sum(own * t(own)) + sum(diag(own))^2) / (2 * (kept(cells[[g]]) - 1))
    })
    c(q = drop(means %*% weight %*% means), df = nrow(contrast), a = sum(a))
  })))
}

one_step <- function(x) if (mad(x) > 0) WRS2::onestep(x, bend) else median(x)

# Hodges and Lehmann's estimate and interval are order statistics of all pairs,
# which wilcox.test only approximates under ties or from 50 values on.
# `count` gives the pairs up to a value, and `beyond` those past each end.
hodges_lehmann <- function(count, pairs, beyond, reach) {
  beyond <- min(max(beyond, 0), pairs - 1)
  at <- sapply(c((pairs + 1) %/% 2, pairs %/% 2 + 1, beyond + 1,
    pairs - beyond), function(k) {
    uniroot(function(x) count(x) - k + 0.5, c(-3, 3) * reach, tol = 1e-15 * reach)$root
  })
  at <- round(at, 12 - ceiling(log10(reach)))
  data.frame(estimate = mean(at[1:2]), ends(at[3], at[4]), width = at[4] - at[3])
}

tie_sum <- function(x) sum(table(x)^3 - table(x))

# P(later > earlier) + P(tie) / 2, from each value's place in the other group.
brunner_munzel <- function(earlier, later) {
  group <- rep(1:2, c(length(earlier), length(later)))
  n <- tabulate(group) + 0
  places <- (rank(c(earlier, later)) - c(rank(earlier), rank(later))) / rev(n)[group]
  errors <- tapply(places, group, var) / n
  found <- wald("Brunner-Munzel", mean(places[group == 2]), sqrt(sum(errors)),
    satterthwaite(errors, n - 1), 0.5)
  transform(found, lower = pmax(lower, 0), upper = pmin(upper, 1))
}

# Dunn's test of each pair of mean ranks; `variance` is that of one rank.
dunn <- function(ranks, g, variance) {
  contrast <- level_pairs(g)
  difference <- drop(contrast %*% tapply(ranks, g, mean))
  z <- difference / sqrt(variance * drop(contrast^2 %*% (1 / table(g))))
  data.frame(term = rownames(contrast), estimate = difference, statistic = z,
    p = p.adjust(2 * pnorm(-abs(z)), adjustment), row.names = NULL)
}

#: tukey_mclaughlin
out$estimates <- wald(term, mean(x, trim), sqrt(tukey_variance(x)), kept(x) - 1, null)
#: yuen
# As WRS2::yuen, whose interval is at 95% whatever level it is given.
errors <- c(yuen_variance(earlier), yuen_variance(later))
out$estimates <- wald(term, mean(later, trim) - mean(earlier, trim), sqrt(sum(errors)),
  satterthwaite(errors, c(kept(earlier), kept(later)) - 1), null)
#: yuen_paired
# As WRS2::yuend, whose interval is at 95% whatever level it is given.
x <- matrix(d$y, ncol = 2, byrow = TRUE)
out$estimates <- wald(difference_label(d$group), diff(apply(x, 2, mean, trim)),
  sqrt(sum(yuen_variance(x) * c(1, -1, -1, 1))), kept(x) - 1, null)
#: trimmed_anova
test <- WRS2::t1way(y ~ group, data = d, tr = trim, nboot = 2)
out$tests <- data.frame(term = "group", statistic = test$test, df = test$df1,
  df2 = test$df2, p = test$p.value)
#: trimmed_factorial
# As WRS2::t2way and t3way, which read p off a grid. Here it is solved for.
x <- johansen(d, FORMULA)
linear <- 1 + x$a / (2 * x$df)
root <- 2 * x$q / (linear + sqrt(linear^2 + 6 * x$a * x$q / (x$df * (x$df + 2))))
out$tests <- data.frame(term = x$term, statistic = x$q, df = x$df,
  p = pchisq(root, x$df, lower.tail = FALSE))
#: trimmed_repeated | one_factor=yes
test <- WRS2::rmanova(d$y, d$group, factor(d$id), tr = trim)
out$tests <- data.frame(term = "group", statistic = test$test, df = test$df1,
  df2 = test$df2, p = test$p.value)
#: trimmed_repeated | one_factor=no
# As WRS2::bwtrim, which depends on the rows' order and misuses h in unequal groups.
x <- johansen(d, FORMULA)
f <- x$q / (x$df + 2 * x$a - 6 * x$a / (x$df + 2))
df2 <- x$df * (x$df + 2) / (3 * x$a)
out$tests <- data.frame(term = x$term, statistic = f, df = x$df, df2,
  p = pf(f, x$df, df2, lower.tail = FALSE))
#: trimmed_anova trimmed_factorial trimmed_repeated
out$estimates <- trimmed_contrasts(d, FORMULA)

#: two_medians pairwise_medians
location <- median
#: one_step pairwise_one_step
location <- one_step
#: one_step | layout=one_sample
out$estimates <- data.frame(term = "y", estimate = location(d$y))
#: one_step | layout=paired
x <- minus(d$y[c(FALSE, TRUE)], d$y[c(TRUE, FALSE)])  # later less earlier
out$estimates <- data.frame(term = difference_label(d$group), estimate = location(x))
#: one_step two_medians | layout=two_groups
out$estimates <- list2DF(list(term = difference_label(d$group),
  estimate = as.vector(diff(tapply(d$y, d$group, location)))))
#: pairwise_medians pairwise_one_step
out$estimates <- each_contrast(d, FORMULA, function(scores, weights) {
  cbind(estimate = sum(weights * sapply(scores, location)))
})
#: sign_test
signs <- sign(minus(x, null))
p <- binom.test(sum(signs > 0), sum(signs != 0), alternative = alternative)$p.value
k <- sum(pbinom(seq_along(x) - 1, length(x), 0.5) <= tail_area())
limits <- c(-Inf, sort(x), Inf)[c(k + 1, length(x) - k + 2)]
out$estimates <- data.frame(term, estimate = median(x), statistic = sum(signs > 0), p,
  ends(limits[1], limits[2]))
#: sign_test | strata=yes
se <- diff(limits) / (-2 * qnorm(pbinom(k - 1, length(x), 0.5)))
out$across <- data.frame(term, estimate = median(x),
  se = if (isTRUE(se > 0)) se else NA)

#: signed_rank
x <- sort(signif(x, 13))
n <- length(x) + 0
signed <- minus(x, null)
exact <- n < 50 && all(signed != 0) && !anyDuplicated(abs(signed))
test <- wilcox.test(signed, alternative = alternative, exact = exact)
pairs <- n * (n + 1) / 2
spread <- sqrt(pairs * (2 * n + 1) / 12 - tie_sum(x) / 48)
beyond <- if (exact) qsignrank(tail_area(),
  n) - 1 else floor(pairs / 2 - 0.5 + qnorm(tail_area()) * spread)
count <- function(t) (sum(findInterval(2 * t - x, x) + 0) + sum(x <= t)) / 2
found <- hodges_lehmann(count, pairs, beyond, max(abs(x)))
#: mann_whitney brunner_munzel
earlier <- signif(earlier, 13)
later <- sort(signif(later, 13))
#: mann_whitney
shifted <- if (null == 0) later else minus(later, null)
exact <- max(n) < 50 && !anyDuplicated(c(earlier, shifted))
test <- wilcox.test(shifted, earlier, alternative, exact = exact)
ties <- tie_sum(earlier) + tie_sum(later)
spread <- sqrt(prod(n) / 12 * (sum(n) + 1 - ties / (sum(n) * (sum(n) - 1))))
beyond <- if (exact) qwilcox(tail_area(), n[1],
  n[2]) - 1 else floor(prod(n) / 2 - 0.5 + qnorm(tail_area()) * spread)
count <- function(t) sum(findInterval(earlier + t, later) + 0)
found <- hodges_lehmann(count, prod(n), beyond, max(abs(d$y)))
out$tests <- brunner_munzel(earlier, shifted)[c("term", "statistic", "df", "p")]
#: signed_rank mann_whitney
out$estimates <- data.frame(as_row(term, test), found[1:3])
#: signed_rank mann_whitney | strata=yes
se <- found$width / (-2 * qnorm(tail_area()))
out$across <- data.frame(term, estimate = found$estimate, se = if (se > 0) se else NA)
#: brunner_munzel
out$estimates <- brunner_munzel(earlier, later)
#: kruskal_wallis
ranks <- rank(signif(d$y, 13))
out$tests <- as_row("group", kruskal.test(ranks, d$group))
out$estimates <- dunn(ranks, d$group, var(ranks))
#: friedman
ranks <- ave(signif(d$y, 13), d$id, FUN = rank)
out$tests <- as_row("group", friedman.test(ranks, d$group, d$id))
out$estimates <- dunn(ranks, d$group, mean(tapply(ranks, d$id, var)))
