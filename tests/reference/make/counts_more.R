# Proportions, tables and association. Where R has no function, a statistic is inverted with uniroot.
cases <- list()
add <- function(name, spec, rows, data = NULL, tolerance = NULL, notes = NULL) {
  finite <- lapply(rows, function(row) lapply(row, function(v) if (identical(unname(v), Inf)) "Inf" else if (is.list(v)) v else unname(v)))
  case <- list(name = name, spec = spec, data = data, rows = unname(finite), tolerance = tolerance, notes = as.list(notes))
  cases[[length(cases) + 1]] <<- Filter(length, case)
}
root <- function(f, range) uniroot(f, range, tol = 1e-13)$root
ends <- function(interval) list(lower = interval[1], upper = interval[2])
row_of <- function(test) c(list(estimate = test$estimate, p = test$p.value), if (length(test$conf.int)) ends(test$conf.int))
sides <- c(two_sided = "two.sided", less = "less", greater = "greater")
z <- qnorm(0.975)

for (side in names(sides)) {
  for (x in list(c(3, 17, 0.3), c(17, 17, 0.9), c(2, 9, 0.2), c(600, 2000, 0.1))) {
    if (x[1] == 600 && side == "less") next
    spec <- sprintf("%d of %d ~ 1, null=%g, alternative=%s, ci=0.9", x[1], x[2], x[3], side)
    add(spec, spec, list(row_of(suppressWarnings(prop.test(x[1], x[2], x[3], sides[side], 0.9, FALSE)))))
    spec <- paste0(spec, ", test=exact")
    add(spec, spec, list(row_of(binom.test(x[1], x[2], x[3], sides[side], 0.9))))
  }
}
add("likelihood ratio with no events", "0 of 12 ~ 1, test=lrt",
    list(list(p = pchisq(-24 * log(0.5), 1, lower.tail = FALSE), lower = 0, upper = 1 - exp(-z^2 / 24))))
f <- 1 - 60 / 200
add("score test in a finite population", "21 of 60 ~ 1, population=200", list(row_of(prop.test(21 / f, 60 / f, correct = FALSE))))

two <- function(k, n, options = "") sprintf('data """\ng,k,n\na,%d,%d\nb,%d,%d\n"""\nk of n ~ g%s', k[1], n[1], k[2], n[2], options)
for (x in list(c(3, 12, 9, 14), c(0, 10, 4, 9), c(7, 7, 2, 8), c(410, 9000, 530, 9100))) {
  k <- x[c(1, 3)]; n <- x[c(2, 4)]; counts <- rbind(c(k[2], n[2] - k[2]), c(k[1], n[1] - k[1]))
  for (side in names(sides)) {
    # fisher.test finds its roots to about 1e-4 only, so they are found again here.
    support <- max(0, sum(k) - n[1]):min(sum(k), n[2])
    mass <- function(t) proportions(exp((l <- dhyper(support, n[2], n[1], sum(k), log = TRUE) + t * support) - max(l)))
    solve <- function(g, stuck) if (k[2] == min(support) && 0 %in% stuck) 0 else if (k[2] == max(support) && Inf %in% stuck) Inf else exp(root(g, c(-20, 20)))
    alpha <- if (side == "two_sided") 0.025 else 0.05
    row <- list(term = "odds ratio", p = fisher.test(counts, alternative = sides[side])$p.value,
                estimate = solve(function(t) sum(support * mass(t)) - k[2], c(0, Inf)),
                lower = if (side == "less") 0 else solve(function(t) sum(mass(t)[support >= k[2]]) - alpha, 0),
                upper = if (side == "greater") Inf else solve(function(t) sum(mass(t)[support <= k[2]]) - alpha, Inf))
    add(paste("Fisher", toString(x), side), two(k, n, paste0(", test=exact, alternative=", side)), list(row))
  }
  fit <- glm(cbind(k, n - k) ~ c(0, 1), binomial, control = list(epsilon = 1e-14, maxit = 100))
  add(paste("G-squared", toString(x)), two(k, n, ", test=lrt"), list(list(statistic = fit$null.deviance, df = 1)))
}
k <- c(0, 4); n <- c(10, 9)
pearson <- function(p) sum((k - n * p)^2 / (n * p * (1 - p)))
koopman <- function(ratio) pearson(c(1, ratio) * root(function(p) sum((k - n * p * c(1, ratio)) / (1 - p * c(1, ratio))), c(1e-9, min(1, 1 / ratio) - 1e-9)))
cornfield <- function(ratio) pearson(fitted(glm(cbind(k, n - k) ~ offset(c(0, log(ratio))), binomial, control = list(epsilon = 1e-14))))
add("score intervals with a zero cell", two(k, n), notes = c("zero", "Fisher"), list(
  list(term = "risk ratio", estimate = Inf, lower = root(function(r) koopman(r) - z^2, c(1, 50)), upper = Inf),
  list(term = "odds ratio", estimate = Inf, lower = root(function(r) cornfield(r) - z^2, c(1, 50)), upper = Inf),
  list(p_exact = fisher.test(cbind(k, n - k))$p.value)))

pairs <- 'data """\nbefore,after,n\nno,no,30\nno,yes,12\nyes,no,4\nyes,yes,14\n"""\n[before, after] ~ 1, freq=n'
tango <- function(d) {
  q <- root(function(q) 4 / q + 12 / (q + d) - 88 / (1 - 2 * q - d), c(max(0, -d), (1 - d) / 2) + c(1e-9, -1e-9))
  (8 - 60 * d) / sqrt(60 * (2 * q + d * (1 - d)))
}
test <- mcnemar.test(matrix(c(30, 4, 12, 14), 2), correct = FALSE)
add("McNemar in wide form", pairs, list(list(term = "after - before", estimate = 8 / 60, statistic = test$statistic, p = test$p.value,
    lower = root(function(d) tango(d) - z, c(-0.5, 0.13)), upper = root(function(d) tango(d) + z, c(0.14, 0.6)))))
test <- binom.test(12, 16)
add("McNemar exact", paste0(pairs, ", test=exact"), list(list(p = test$p.value), c(estimate = 3, ends(test$conf.int / (1 - test$conf.int)))))

file <- "datasets-mtcars.csv"
d <- read.csv(file.path("tests/reference/data", file))
counts <- table(d$gear, d$cyl); test <- suppressWarnings(chisq.test(counts))
v <- sapply(c(0.975, 0.025), function(p) sqrt(root(function(l) pchisq(test$statistic, 4, l) - p, c(0, 99)) / 64))
add("residuals and Cramer's V", "factor(cyl) ~ factor(gear)", data = file, notes = "test=exact", list(
  list(row = "3", column = "8", residual = test$residuals["3", "8"], adjusted = test$stdres["3", "8"]), c(term = "Cramer's V", ends(v))))
add("G-squared of a table", "factor(cyl) ~ factor(gear), test=lrt", data = file, list(list(df = 4, statistic = loglin(counts, list(1, 2), print = FALSE)$lrt)))
add("exact 3x6", "~ factor(gear) + factor(carb), test=exact", data = file, list(list(p = fisher.test(d$gear, d$carb)$p.value)))
add("exact 2x6", "am ~ factor(carb), test=exact", data = file, list(list(p = fisher.test(d$am, d$carb)$p.value)))
test <- chisq.test(table(d$gear), p = c(0.5, 0.3, 0.2))
add("goodness of fit, ordered", "ordered(gear) ~ 1, null=[5, 3, 2] / 10", data = file, list(list(statistic = test$statistic, p = test$p.value),
  list(term = "4", residual = test$residuals[2], adjusted = test$stdres[2])))

for (side in names(sides)) {
  add(paste("Kendall, tied,", side), paste0("~ carb + qsec, method=kendall, alternative=", side), data = file,
      list(row_of(cor.test(d$carb, d$qsec, sides[side], "kendall", exact = FALSE))))
  x <- d$drat + d$qsec / 1000; y <- d$qsec + d$disp / 1000
  add(paste("Kendall, exact,", side), paste0("~ I(drat + qsec / 1000) + I(qsec + disp / 1000), method=kendall, alternative=", side),
      data = file, list(row_of(cor.test(x, y, sides[side], "kendall", exact = TRUE))))
  test <- wilcox.test(d$carb[d$vs == 1], d$carb[d$vs == 0], sides[side], exact = FALSE)
  add(paste("rank-biserial,", side), paste0("~ vs + ordered(carb), alternative=", side), data = file,
      list(list(estimate = 2 * test$statistic / prod(table(d$vs)) - 1, p = test$p.value)))
}
left <- function(v, by) resid(lm(v ~ by))
by <- model.matrix(~ hp + factor(cyl), d); r <- cor(left(d$mpg, by), left(d$wt, by))
p <- coef(summary(lm(mpg ~ wt + hp + factor(cyl), d)))["wt", 4]
add("partial, given a factor and an aliased column", "~ mpg + wt, given=hp + factor(cyl) + I(2 * hp)", data = file,
    list(c(estimate = r, df = 27, p = p, ends(tanh(atanh(r) + c(-z, z) / sqrt(26))))))
add("semipartial", "~ mpg + wt, given=hp + factor(cyl), method=semipartial", data = file, list(list(estimate = cor(d$mpg, left(d$wt, by)), p = p)))
add("partial of ranks", "~ mpg + wt, given=hp, method=spearman", data = file,
    list(list(estimate = cor(left(rank(d$mpg), rank(d$hp)), left(rank(d$wt), rank(d$hp))), df = 29)))
add("polyserial", "~ ordered(carb) + mpg, method=polyserial", data = file, list(list(estimate = polycor::polyserial(d$mpg, d$carb))))
for (v in list(c("gear", "cyl"), c("vs", "am"), c("carb", "cyl"))) {
  add(paste("polychoric", toString(v)), sprintf("~ %s + %s, method=polychoric", v[1], v[2]), data = file, tolerance = 2e-4,
      list(list(estimate = polycor::polychor(d[[v[1]]], d[[v[2]]]))))
}
add("polychoric SE", "~ gear + cyl, method=polychoric", data = file, tolerance = 2e-3,
    list(list(se = sqrt(polycor::polychor(d$gear, d$cyl, std.err = TRUE)$var[1]))))
add("a matrix of mixed kinds", "~ mpg + ordered(gear) + am", data = file, list(
  list(coefficient = "Pearson", estimate = cor(d$mpg, d$am)), list(coefficient = "Spearman", estimate = cor(d$mpg, d$gear, method = "spearman")),
  list(coefficient = "rank-biserial", estimate = mean(sign(outer(d$gear[d$am == 1], d$gear[d$am == 0], "-"))))))
add("a matrix of factors", "~ factor(cyl) + factor(gear) + am", data = file,
    list(list(estimate = sqrt(suppressWarnings(chisq.test(counts))$statistic / 64))))

file <- "datasets-airquality.csv"
d <- read.csv(file.path("tests/reference/data", file))
complete <- function(d, v) na.omit(d[v])
tests <- list(
  "method=pearson" = function(x, y) cor.test(x, y),
  "method=spearman" = function(x, y) cor.test(x, y, method = "spearman", exact = FALSE),
  "method=kendall" = function(x, y) cor.test(x, y, method = "kendall", exact = FALSE),
  "robust=trim(0.1)" = function(x, y) with(WRS2::wincor(x, y, 0.1), list(estimate = cor, p.value = 2 * pt(-abs(test), length(x) - 2 * floor(0.1 * length(x)) - 2))),
  "robust=huber, bend=0.1" = function(x, y) with(WRS2::pbcor(x, y, 0.1), list(estimate = cor, p.value = 2 * pt(-abs(test), length(x) - 2))))
matrix_rows <- function(d, test, stratum = NULL) {
  pairs <- combn(c("Ozone", "Solar.R", "Temp"), 2, simplify = FALSE)
  found <- lapply(pairs, function(v) test(complete(d, v)[[1]], complete(d, v)[[2]]))
  Map(function(v, t, p) c(stratum, list(term = toString(v), n = nrow(complete(d, v)), estimate = t$estimate, p = p, dissimilarity = (1 - t$estimate) / 2)),
      pairs, found, p.adjust(sapply(found, `[[`, "p.value"), "holm"))
}
for (option in names(tests)) {
  add(paste("matrix,", option), paste("~ Ozone + Solar.R + Temp,", option), data = file, matrix_rows(d, tests[[option]]))
  add(paste("matrix by month,", option), paste("~ Ozone + Solar.R + Temp | Month,", option), data = file,
      matrix_rows(d[d$Month == 8, ], tests[[option]], list(stratum = list(Month = "8"))))
}
e <- complete(d, c("Ozone", "Temp", "Wind"))
add("partial matrix", "~ Ozone + Solar.R + Temp, given=Wind", data = file,
    list(list(term = "Ozone, Temp", n = nrow(e), estimate = cor(left(e$Ozone, e$Wind), left(e$Temp, e$Wind)))))

lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = NA)
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/reference/cases/counts_more.json")
