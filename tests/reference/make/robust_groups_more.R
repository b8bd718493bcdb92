# Robust comparisons of groups, and enumerated permutation tests, on simulated data with unequal groups.
library(WRS2)
set.seed(11)
cases <- list()
add <- function(spec, file, ..., tolerance = NULL) {
  open <- function(v) if (is.numeric(v) && any(is.infinite(v))) as.character(v) else unname(v)
  rows <- lapply(c(...), function(row) lapply(row, open))
  cases[[length(cases) + 1]] <<- Filter(length, list(name = spec, spec = spec, data = file, rows = unname(rows), tolerance = tolerance))
}
row <- function(...) list(list(...))
save <- function(d, file) { write.csv(d, file.path("tests/reference/data", file), row.names = FALSE, quote = FALSE); file }
f_row <- function(f, df, df2) row(statistic = c(f), df = c(df), df2 = c(df2), p = pf(c(f), df, df2, lower.tail = FALSE))
sides <- c(two_sided = "two.sided", less = "less", greater = "greater")

d <- data.frame(a = factor(sample(c("p", "q"), 150, TRUE)), b = factor(sample(c("u", "v", "w", "x"), 150, TRUE)), i = 1:150)
d$y <- round(rlnorm(150, 0.15 * as.integer(d$b), 0.3 * as.integer(d$a)) + runif(150), 6)
d$tied <- round(2 * d$y)
file <- save(d, "simulated-robust-groups.csv")

for (tr in c(0.1, 0.25)) {
  pairs <- lincon(y ~ b, d, tr = tr)$comp
  add(sprintf("y ~ b, robust=trim(%g)", tr), file, with(t1way(y ~ b, d, tr = tr, nboot = 2), f_row(test, df1, df2)),
      Map(function(e, p) list(estimate = -e, p = p), pairs[, "psihat"], pairs[, "p.value"]))
  two <- t2way(y ~ a * b, d, tr = tr)  # its p is rounded up to a thousandth
  add(sprintf("y ~ a * b, robust=trim(%g)", tr), file,
      with(two, Map(function(t, q, p) list(term = t, statistic = c(q), p = c(p - 0.001, p)),
                    c("a", "b", "a:b"), c(Qa, Qb, Qab), c(A.p.value, B.p.value, AB.p.value))))
}
cells <- tapply(d$y, d[c("a", "b")], median)
add("y ~ a * b, robust=median, boot=none", file, row(term = "a[q - p]", estimate = diff(rowMeans(cells))),
    row(term = "a[q - p]:b[x - v]", estimate = diff(cells[, "x"] - cells[, "v"])))
add("y ~ a / b, robust=median, boot=none", file, row(term = "a[q]:b[w - u]", estimate = cells["q", "w"] - cells["q", "u"]))
for (k in c(0.9, 2)) {
  add(sprintf("y ~ a, robust=huber(%g), boot=none", k), file, row(estimate = diff(tapply(d$y, d$a, onestep, bend = k))))
}
add("tied ~ b, robust=rank", file, with(kruskal.test(tied ~ b, d), row(statistic = statistic, df = parameter, p = p.value)))

wilcoxon <- function(w) row(estimate = w$estimate, statistic = w$statistic, p = w$p.value, lower = w$conf.int[1], upper = w$conf.int[2])
for (side in names(sides)) {
  for (n in c(14, 49, 150)) {
    part <- d[d$i <= n, ]
    options <- sprintf("robust=rank, alternative=%s, ci=0.9, where=i <= %d", side, n)
    test <- function(...) wilcox.test(..., alternative = sides[side], conf.int = TRUE, conf.level = 0.9, tol.root = 1e-11)
    one <- wilcoxon(test(part$y, mu = 2))
    two <- wilcoxon(test(part$y[part$a == "q"], part$y[part$a == "p"], mu = 0.1))
    if (n >= 50) one[[1]]$estimate <- two[[1]]$estimate <- NULL  # R takes any root of a step function
    add(paste0("y ~ 1, null=2, ", options), file, one)
    add(paste0("y ~ a, null=0.1, ", options), file, two)
  }
  g <- split(d$tied, d$a)
  add(sprintf("tied ~ a, robust=rank, alternative=%s", side), file,
      with(wilcox.test(g$q, g$p, alternative = sides[side]), row(statistic = statistic, p = p.value)))
  add(sprintf("tied ~ 1, robust=rank, null=4, alternative=%s", side), file,
      with(wilcox.test(d$tied, mu = 4, alternative = sides[side]), row(statistic = statistic, p = p.value)))
  k <- sum(pbinom(0:150, 150, 0.5) <= if (side == "two_sided") 0.025 else 0.05)
  add(sprintf("tied ~ 1, robust=median, null=4, alternative=%s", side), file,
      row(p = binom.test(sum(d$tied > 4), sum(d$tied != 4), alternative = sides[side])$p.value,
          lower = if (side == "less") -Inf else sort(d$tied)[k], upper = if (side == "greater") Inf else sort(d$tied)[151 - k]))
}

# Enumerated permutation tests. An exact rank test is one, too.
orders <- function(n) if (n == 1) matrix(1) else do.call(rbind, lapply(1:n, function(i) cbind(i, (m <- orders(n - 1)) + (m >= i))))
share <- function(all, seen) mean(all >= seen - 1e-9)
part <- d[1:12, ]
g <- split(part$y, part$a)
welch <- function(i, y) t.test(y[i], y[-i])$statistic
y <- c(g$q - 0.3, g$p)
add("y ~ a, test=permutation, null=0.3, where=i <= 12", file,
    row(p = share(abs(combn(12, length(g$q), welch, y = y)), abs(welch(seq_along(g$q), y)))))
add("y ~ a, robust=rank, test=permutation, where=i <= 12", file, row(term = "q - p", p = wilcox.test(g$q, g$p)$p.value))
add("y ~ 1, robust=rank, test=permutation, null=2, where=i <= 8", file, row(p = wilcox.test(d$y[1:8], mu = 2)$p.value))
r <- apply(orders(6), 1, function(o) cor(d$y[o], 1:6))
add("~ y + i, test=permutation, where=i <= 6", file, row(p = share(abs(r), abs(r[1]))))
add("y ~ i, test=permutation, alternative=less, where=i <= 6", file, row(term = "i", p = share(-r, -r[1])))
f <- apply(orders(7), 1, function(o) oneway.test(d$y[o] ~ factor(1:7 %% 3), var.equal = TRUE)$statistic)
add("y ~ factor(i %% 3), variance=equal, test=permutation, where=i <= 7", file, row(statistic = f[1], p = share(f, f[1])))

w <- data.frame(g = rep(c("p", "q", "r"), each = 13), round(matrix(rt(156, 4), 39) %*% diag(c(1, 1, 2, 3)) + rnorm(39) + rep(0:3 / 3, each = 39), 3), i = 1:39)
file <- save(w, "simulated-robust-occasions.csv")
wide <- as.matrix(w[2:5])
long <- data.frame(y = c(wide), time = factor(col(wide)), id = factor(base::row(wide)), g = factor(w$g))
long <- long[order(long$id), ]
for (tr in c(0.1, 0.2)) {
  pairs <- rmmcp(long$y, long$time, long$id, tr = tr)$comp
  add(sprintf("[X1, X2, X3, X4] ~ 1, robust=trim(%g), posthoc=none", tr), file,
      with(rmanova(long$y, long$time, long$id, tr = tr), f_row(test, df1, df2)),
      Map(function(e, p) list(estimate = -e, p = p), pairs[, "psihat"], pairs[, "p.value"]))
  add(sprintf("[X1, X2, X3, X4] ~ g, robust=trim(%g)", tr), file, with(bwtrim(y ~ g * time, id, long, tr = tr),
      c(f_row(Qa, A.df[1], A.df[2]), f_row(Qb, B.df[1], B.df[2]), f_row(Qab, AB.df[1], AB.df[2]))))
  add(sprintf("[X1, X3] ~ 1, method=yuen_paired, robust=trim(%g)", tr), file,
      with(yuend(w$X3, w$X1, tr = tr), row(estimate = diff, se = se, df = df, p = p.value)))
}
add("[X1, X2, X3, X4] ~ 1, robust=rank", file, with(friedman.test(wide), row(statistic = statistic, p = p.value)))
add("[X1, X2, X3, X4] ~ 1, robust=huber, boot=none", file, row(term = "X4 - X2", estimate = onestep(w$X4 - w$X2)))
chi <- apply(expand.grid(rep(list(1:6), 4)), 1, function(pick) friedman.test(t(sapply(1:4, function(s) wide[s, orders(3)[pick[s], ]])))$statistic)
add("[X1, X2, X3] ~ 1, robust=rank, test=permutation, where=i <= 4", file, row(statistic = chi[1], p = share(chi, chi[1])))

lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(15))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/reference/cases/robust_groups_more.json")
