# Writes tests/reference/cases/groups_more.json: tests of groups on further data and options.
suppressMessages({ library(car); library(multcomp); library(jsonlite) })

cases <- list()
load_data <- function(name) read.csv(file.path("tests/reference/data", paste0(name, ".csv")), stringsAsFactors = TRUE)
add <- function(name, data, spec, rows, tolerance = 1e-6) {
  open <- function(row) lapply(Filter(Negate(is.na), row), function(x) if (is.infinite(x)) format(x) else unname(x))
  rows <- lapply(seq_len(nrow(rows)), function(i) open(as.list(rows[i, , drop = FALSE])))
  cases[[length(cases) + 1]] <<- list(name = name, spec = spec, data = paste0(data, ".csv"), tolerance = tolerance, rows = rows)
}
from_test <- function(x) data.frame(statistic = x$statistic, p = x$p.value, lower = x$conf.int[1], upper = x$conf.int[2])
share_interval <- function(f, df, df2, level = 0.95) {
  ncp <- sapply(c(1 + level, 1 - level) / 2, function(p) {
    if (pf(f, df, df2) <= p) 0 else uniroot(function(l) pf(f, df, df2, l) - p, c(0, 50 + 10 * f * df), tol = 1e-10)$root
  })
  setNames(as.list(ncp / (ncp + df + df2 + 1)), c("lower", "upper"))
}

# Spread
d <- load_data("mass-birthwt")
s <- split(d$bwt, d$smoke)
add("f-test-one-sided", "mass-birthwt", "bwt ~ smoke, method=f_test, null=1.2, alternative=less, ci=0.9",
    from_test(var.test(s[[2]], s[[1]], ratio = 1.2, alternative = "less", conf.level = 0.9)))
add("f-test-interval", "mass-birthwt", "bwt ~ smoke, method=f_test", from_test(var.test(s[[2]], s[[1]])))
add("levene-one-sided", "mass-birthwt", "bwt ~ smoke, method=levene, alternative=greater",
    from_test(t.test(abs(s[[2]] - median(s[[2]])), abs(s[[1]] - median(s[[1]])), "greater", var.equal = TRUE)))
add("bartlett-two-groups", "mass-birthwt", "bwt ~ smoke, method=bartlett",
    with(bartlett.test(s), data.frame(statistic, p = p.value)))
squares <- var(d$bwt) * 188
add("one-variance", "mass-birthwt", "bwt ~ 1, method=variance, null=450000, ci=0.99",
    data.frame(estimate = var(d$bwt), statistic = squares / 450000, p = 2 * pchisq(squares / 450000, 188, lower.tail = FALSE),
               lower = squares / qchisq(0.995, 188), upper = squares / qchisq(0.005, 188)))

# z tests
z_row <- function(estimate, se) data.frame(estimate, se, p = 2 * pnorm(-abs(estimate / se)), lower = estimate - qnorm(0.975) * se)
add("z-two-known-sigmas", "mass-birthwt", "bwt ~ smoke, method=z, sigma=[750, 650]",
    z_row(mean(s[[2]]) - mean(s[[1]]), sqrt(sum(c(750, 650)^2 / lengths(s)))))
gain <- with(load_data("mass-immer"), Y2 - Y1)
add("z-paired", "mass-immer", "[Y1, Y2] ~ 1, method=z", z_row(mean(gain), sd(gain) / sqrt(30)))

# One-way
d <- load_data("datasets-chickwts")
m <- aov(weight ~ feed, d)
f <- anova(m)
add("eta-squared", "datasets-chickwts", "weight ~ feed, variance=equal, ci=0.9",
    data.frame(term = c("Eta squared", "Omega squared"),
               estimate = c(effectsize::eta_squared(m, partial = FALSE)$Eta2, effectsize::omega_squared(m, partial = FALSE)$Omega2),
               share_interval(f$F[1], 5, 65, 0.9)))
p <- pairwise.t.test(d$weight, d$feed, "holm", pool.sd = FALSE, alternative = "greater")$p.value
add("one-sided-pairs-are-holm", "datasets-chickwts", "weight ~ feed, alternative=greater",
    data.frame(term = paste(rownames(p)[row(p)], "-", colnames(p)[col(p)]), p = c(p))[!is.na(c(p)), ])
d <- transform(load_data("mass-birthwt"), race = factor(race))
for (side in c("two.sided", "less", "greater")) {
  g <- glht(aov(lwt ~ race, d), mcp(race = "Dunnett"), alternative = side)  # exact for two comparisons
  t <- summary(g)$test
  add(paste0("dunnett-", side), "mass-birthwt", paste0("lwt ~ factor(race), variance=equal, posthoc=dunnett, alternative=", side),
      data.frame(term = names(t$tstat), statistic = t$tstat, p = c(t$pvalues)))
}

# Factorial
from_anova <- function(a) {
  a <- a[!rownames(a) %in% c("(Intercept)", "Residuals"), ]
  data.frame(term = rownames(a), sum_sq = a$`Sum Sq`, df = a$Df, statistic = a$`F value`, p = a$`Pr(>F)`)
}
d <- load_data("datasets-mtcars")
for (terms in c("factor(cyl) * factor(gear)", "factor(cyl) * am * vs", "factor(cyl) / am")) {
  m <- lm(reformulate(terms, "mpg"), d, weights = wt)
  add(paste("type 1 with empty cells:", terms), "datasets-mtcars", paste("mpg ~", terms, ", ss=1, weights=wt"), from_anova(anova(m)))
  add(paste("type 2 with empty cells:", terms), "datasets-mtcars", paste("mpg ~", terms, ", weights=wt"),
      subset(from_anova(suppressMessages(Anova(m))), df > 0))
}
d <- transform(load_data("mass-birthwt"), race = factor(race), smoke = factor(smoke), ui = factor(ui))
sums <- list(race = "contr.sum", smoke = "contr.sum", ui = "contr.sum")
add("type-3-zero-one-columns", "mass-birthwt", "let race = factor(race)\nbwt ~ race * smoke + smoke * ui, ss=3",
    from_anova(Anova(lm(bwt ~ race * smoke + smoke * ui, d, contrasts = sums), type = 3)))

# Repeated measures
d <- load_data("cardata-obrienkaiser")
wide <- as.matrix(d[paste0("post.", 1:5)])
spec <- "[post.1, post.2, post.3, post.4, post.5] ~ "
for (model in list(list("treatment * gender", 2), list("treatment * gender", 3), list("treatment + gender", 2))) {
  m <- lm(reformulate(model[[1]], "wide"), d, contrasts = list(treatment = "contr.sum", gender = "contr.sum"))
  a <- suppressWarnings(summary(Anova(m, idata = data.frame(time = factor(1:5)), idesign = ~time, type = model[[2]]), multivariate = FALSE))
  plain <- a$univariate.tests[-1, ]
  corrected <- a$pval.adjustments[match(rownames(plain), rownames(a$pval.adjustments)), ]
  add(paste("mixed:", model[[1]], "type", model[[2]]), "cardata-obrienkaiser", paste0(spec, model[[1]], ", ss=", model[[2]]),
      data.frame(term = rownames(plain), statistic = plain[, "F value"], p_plain = plain[, "Pr(>F)"],
                 epsilon = corrected[, 1], p = corrected[, 2]))
}
add("mauchly", "cardata-obrienkaiser", "[post.1, post.2, post.3] ~ 1",
    with(mauchly.test(lm(wide[, 1:3] ~ 1), X = ~1), data.frame(statistic, p = p.value)))
p <- pairwise.t.test(c(wide), colnames(wide)[col(wide)], "BH", paired = TRUE)$p.value
add("paired-comparisons", "cardata-obrienkaiser", paste0(spec, "1, posthoc=bh"),
    data.frame(term = paste(rownames(p)[row(p)], "-", colnames(p)[col(p)]), p = c(p))[!is.na(c(p)), ])
d <- transform(load_data("cardata-obrienkaiser-long"), hour = factor(hour), subject = factor(subject))
a <- do.call(rbind, unname(lapply(summary(aov(score ~ treatment + phase + hour + Error(subject / (phase * hour)), d)), function(x) x[[1]][1, ])))
add("additive-terms-pool-their-interactions", "cardata-obrienkaiser-long", "score ~ treatment + phase + factor(hour), id=subject",
    data.frame(statistic = a$`F value`, p_plain = a$`Pr(>F)`)[1:3, ])

lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = 12)
writeLines(c("[", paste0(lines, c(rep(",", length(lines) - 1), "")), "]"), "tests/reference/cases/groups_more.json")
