# The verbs on models, under weights, sandwiches, aliasing and families that the textbook examples lack.
suppressMessages({library(MASS); library(car); library(sandwich); library(lmtest); library(emmeans); library(nnet)
                  library(splines)})
set.seed(11)
n <- 140
d <- data.frame(x = round(rnorm(n), 2), z = round(runif(n, 1, 4), 2), u = round(rnorm(n), 2),
                g = sample(letters[1:3], n, TRUE), h = sample(c("p", "q"), n, TRUE), w = round(runif(n, 0.5, 2), 2),
                school = sample(24, n, TRUE), total = sample(5:30, n, TRUE), f = sample(3, n, TRUE), part = rep(1:2, n / 2))
eta <- 0.6 * d$x + 0.5 * (d$g == "b") + 0.3 * d$x * (d$h == "q")
d <- within(d, {
  y <- round(eta + log(z) + rnorm(n) * z / 2, 3)
  won <- rbinom(n, 1, plogis(eta - 0.3))
  cases <- rbinom(n, total, plogis(eta - 1 + rnorm(n, 0, 0.4)))
  visits <- rnbinom(n, size = 2, mu = z * exp(1 + eta / 2))
  cost <- round(rgamma(n, 6, 2 / exp(eta / 5)), 3)
  grade <- findInterval(eta + rlogis(n), c(-0.5, 1))
})
write.csv(d, "tests/reference/data/simulated-verbs.csv", row.names = FALSE)
d[c("g", "h", "grade")] <- lapply(d[c("g", "h", "grade")], factor)
long <- d[rep(seq_len(n), d$f), ]
gap <- subset(d, !(g == "c" & h == "q"))
GAP <- 'where=!(g == "c" & h == "q")'

all <- list()
add <- function(name, spec, ..., tolerance = 1e-6) {
  all[[length(all) + 1]] <<- list(name = name, spec = paste(spec, collapse = "\n"), data = "simulated-verbs.csv",
                                  r = "make/verbs_more.R", rows = c(...), tolerance = tolerance)
}
listed <- function(...) {
  table <- na.omit(data.frame(..., row.names = NULL))
  unname(lapply(split(table, seq_len(nrow(table))), as.list))
}
# summary() takes its weights from the step before the last, so every fit is restarted at its own solution.
tight <- glm.control(1e-14, 200)
fit <- function(formula, family, data = d) {
  first <- glm(formula, family, data, control = tight)
  do.call(glm, list(formula, family, data, control = tight, start = coef(first)))
}
summed <- function(code) { old <- options(contrasts = c("contr.sum", "contr.poly")); on.exit(options(old)); code }

# anova
terms_of <- function(a) {
  a <- a[!rownames(a) %in% c("(Intercept)", "NULL"), ]
  statistic <- a[[grep("^F|Chisq$", names(a))[1]]]
  listed(term = rownames(a), statistic = statistic, df = a$Df, p = a[[ncol(a)]])
}
add("anova-weights", "anova y ~ x * g + h, weights=w", terms_of(Anova(lm(y ~ x * g + h, d, weights = w))))
add("anova-freq", "anova y ~ x * g, freq=f, ss=1", terms_of(anova(lm(y ~ x * g, long))))
add("anova-empty-cell", paste("anova y ~ g * h + x,", GAP), terms_of(suppressMessages(Anova(lm(y ~ g * h + x, gap)))))
add("anova-groups", "anova y ~ g", terms_of(anova(lm(y ~ g, d))))
for (type in 2:3) {
  m <- summed(lm(y ~ x + g * h, d))
  add(paste0("anova-hc3-", type), paste0("anova y ~ x + g * h, se=hc3, ss=", type),
      terms_of(suppressMessages(Anova(m, type = type, white.adjust = "hc3"))))
  add(paste0("anova-logistic-", type), paste0("anova won ~ x + g * h, ss=", type),
      terms_of(summed(Anova(fit(won ~ x + g * h, binomial), type = type))))
}
add("anova-quasi", "anova visits ~ x + g + offset(log(z)), family=quasipoisson",
    terms_of(Anova(fit(visits ~ x + g + offset(log(z)), quasipoisson))))
add("anova-no-intercept", "anova visits ~ 0 + z, family=poisson",
    listed(statistic = with(fit(visits ~ 0 + z, poisson), null.deviance - deviance), df = 1))
add("anova-negbin", "anova visits ~ x + g, family=negbin", terms_of(Anova(glm.nb(visits ~ x + g, d, control = tight))),
    tolerance = 1e-5)
m <- fit(cbind(cases, total - cases) ~ x * h + g, binomial)
add("anova-glm-sandwich", "anova cases of total ~ x * h + g, se=hc0",
    terms_of(suppressMessages(Anova(m, test.statistic = "Wald", vcov. = sandwich(m)))))
many <- multinom(grade ~ x + g, d, trace = FALSE, reltol = 1e-15, Hess = TRUE)
ranked <- polr(grade ~ x + g, d, Hess = TRUE, control = list(reltol = 1e-15))
add("anova-multinomial", "anova factor(grade) ~ x + g", terms_of(Anova(many)), tolerance = 1e-4)
add("anova-ordinal", "anova ordered(grade) ~ x + g", terms_of(Anova(ranked)), tolerance = 1e-4)

# compare
a <- lm(y ~ x, d, weights = w); b <- update(a, ~ . + g); c <- update(b, ~ . + x:g + z); t <- anova(a, b, c)
add("compare-three-weighted", c("set weights=w", "a = y ~ x", "b = y ~ x + g", "c = y ~ x * g + z", "compare c, a, b"),
    listed(term = c(NA, "b - a", "c - b"), sum_sq = t$`Sum of Sq`, statistic = t$F, df = t$Df, p = t$`Pr(>F)`),
    listed(model = c("a", "b", "c"), aic = AIC(a, b, c)$AIC, bic = BIC(a, b, c)$BIC))
t <- anova(lm(y ~ I(x + u), d), lm(y ~ x + u + g, d))
add("compare-restriction", "compare y ~ I(x + u), y ~ x + u + g", listed(statistic = t$F, df = t$Df, p = t$`Pr(>F)`))
m <- lm(y ~ x + u + g, d)
t <- linearHypothesis(m, c("x = 1", "gb = 0", "gc = 0"), vcov. = vcovHC(m, "HC1"))
add("compare-offset-sandwich", "compare y ~ u + offset(x), y ~ x + u + g, se=hc1",
    listed(statistic = t$F, df = t$Df, p = t$`Pr(>F)`))
a <- fit(cost ~ x, Gamma); b <- fit(cost ~ x + g, Gamma); t <- anova(a, b, test = "F")
add("compare-gamma", "compare cost ~ x, cost ~ x + g, family=gamma",
    listed(statistic = t$F, df = t$Df, p = t$`Pr(>F)`), listed(aic = AIC(a, b)$AIC))
a <- fit(visits ~ x, poisson); b <- glm.nb(visits ~ x, d, control = tight); ratio <- 2 * c(logLik(b) - logLik(a))
add("compare-poisson-negbin", c("a = visits ~ x, family=poisson", "b = visits ~ x, family=negbin", "compare a, b"),
    listed(statistic = ratio, df = 1, p = pchisq(ratio, 1, lower.tail = FALSE) / 2), tolerance = 1e-5)
t <- with(subset(d, part == 2), anova(lm(y ~ x), lm(y ~ x + g)))
add("compare-strata", "compare y ~ x | part, y ~ x + g | part", listed(statistic = t$F, p = t$`Pr(>F)`))

# test
m <- lm(y ~ x * h + log(z), d); v <- vcovCL(m, ~school, type = "HC1")
t <- linearHypothesis(m, c("x + x:hq = 1", "log(z) = 2 * (Intercept)"), vcov. = v, error.df = 23)
add("test-cluster", "test y ~ x * h + log(z), se=cluster(school), hypothesis=[x + x:hq == 1, log(z) == 2 * (Intercept)]",
    listed(statistic = t$F, df = t$Df, df2 = 23, p = pf(t$F, 2, 23, lower.tail = FALSE)))
m <- fit(won ~ x + z, binomial); t <- deltaMethod(m, "exp(x) / (1 + z^2)")
add("test-delta", "test won ~ x + z, hypothesis=exp(x) / (1 + z^2) == 1",
    listed(estimate = t$Estimate, se = t$SE, lower = t[[3]], upper = t[[4]], statistic = (t$Estimate - 1) / t$SE))
t <- linearHypothesis(ranked, c("gb = 0", "gc = 0"))
add("test-ordinal", "test ordered(grade) ~ x + g, hypothesis=[gb == 0, gc == 0]", listed(statistic = t$Chisq, df = t$Df),
    tolerance = 1e-4)

# diagnose
rows_of <- function(m, rows = c(1, 17, 60), row = rows) {
  changes <- dfbetas(m)
  listed(row = row, standardized = rstandard(m, type = "deviance")[rows], studentized = rstudent(m)[rows],
         leverage = hatvalues(m)[rows], cooks_d = cooks.distance(m)[rows], dffits = dffits(m)[rows],
         covratio = covratio(m)[rows], dfbetas_x = changes[rows, "x"], `dfbetas_(Intercept)` = changes[rows, 1],
         check.names = FALSE)
}
rstandard.lm <- function(model, ...) stats:::rstandard.lm(model)
inflation <- function(m) { v <- suppressMessages(vif(m)); listed(term = rownames(v), vif = v[, 1], df = v[, 2], sd_ratio = v[, 3]) }
tested <- function(...) do.call(base::c, lapply(list(...), function(t) listed(statistic = t$statistic, p = t$p.value)))
m <- lm(y ~ x * g + z, d, weights = w)
add("diagnose-weights", "diagnose y ~ x * g + z, weights=w", rows_of(m), inflation(m))
m <- lm(y ~ x + g + z, d)
add("diagnose-tests", "diagnose y ~ x + g + z", tested(bptest(m), dwtest(m), resettest(m, 2), shapiro.test(resid(m))))
m <- lm(y ~ x + z, d, subset = part == 1)
add("diagnose-exact-durbin-watson", "diagnose y ~ x + z | part", tested(dwtest(m, iterations = 100)))
m <- lm(y ~ x + g + z, long)
add("diagnose-freq", "diagnose y ~ x + g + z, freq=f", rows_of(m, cumsum(d$f)[c(3, 9)], c(3, 9)), tested(bptest(m)))
m <- lm(y ~ x + I(2 * x) + z, d)
add("diagnose-aliased", "diagnose y ~ x + I(2 * x) + z", rows_of(m), tested(dwtest(lm(y ~ x + z, d))))
m <- fit(cbind(cases, total - cases) ~ x + g, binomial)
add("diagnose-binomial", "diagnose cases of total ~ x + g", rows_of(m), inflation(m))
add("diagnose-gamma", "diagnose cost ~ x + g, family=gamma", rows_of(fit(cost ~ x + g, Gamma)))

# predict
new <- data.frame(x = c(-1, 2), z = 2, g = "b")
p <- predict(lm(y ~ bs(x, 4) + g, d, weights = w), new, interval = "prediction", level = 0.9, weights = 1)
add("predict-spline-weights", 'predict y ~ bs(x, 4) + g, weights=w, at=grid(x=[-1, 2], g="b"), interval=prediction, ci=0.9',
    listed(x = new$x, estimate = p[, 1], lower = p[, 2], upper = p[, 3]))
m <- fit(cost ~ x + g, Gamma); p <- predict(m, new, se.fit = TRUE); margin <- qt(0.975, m$df.residual) * p$se.fit
add("predict-gamma", 'predict cost ~ x + g, family=gamma, at=grid(x=[-1, 2], g="b")',
    listed(estimate = 1 / p$fit, se = predict(m, new, "response", TRUE)$se.fit,
           lower = 1 / (p$fit + margin), upper = 1 / (p$fit - margin)))
p <- predict(fit(visits ~ x + offset(log(z)), poisson), new, "response", TRUE)
add("predict-offset", "predict visits ~ x + offset(log(z)), family=poisson, at=grid(x=[-1, 2], z=2)",
    listed(estimate = p$fit, se = p$se.fit))
p <- summary(emmeans(ranked, ~ grade | x, mode = "prob", at = list(x = 2, g = "b")))
add("predict-ordinal", 'predict ordered(grade) ~ x + g, at=grid(x=2, g="b")',
    listed(outcome = c("0", "1", "2"), estimate = p$prob, se = p$SE), tolerance = 1e-4)

P <- fitted(polr(grade ~ x + g + offset(u), d, control = list(reltol = 1e-15)))
SHIFTED <- "m = ordered(grade) ~ x + g + offset(u)"
add("predict-ordinal-offset", c(SHIFTED, "predict m"), tolerance = 1e-4,
    listed(row = 1, outcome = colnames(P), estimate = P[1, ]))
add("validate-ordinal-offset", c(SHIFTED, "validate m"), tolerance = 1e-4,
    listed(sample = "fitted", log_loss = -mean(log(P[cbind(seq_len(n), d$grade)]))))

# Wald tests of terms with several outcomes: the scores are taken numerically, at nnet's and MASS's estimates.
robust_wald <- function(b, log_likelihoods, tested) {
  jacobian <- function(f, at) sapply(seq_along(at), function(j) {
    step <- replace(0 * at, j, 1e-4); (f(at + step) - f(at - step)) / 2e-4 })
  bread <- solve(jacobian(function(b) colSums(jacobian(log_likelihoods, b)), b))
  V <- bread %*% crossprod(jacobian(log_likelihoods, b)) %*% bread
  listed(statistic = drop(b[tested] %*% solve(V[tested, tested], b[tested])), df = length(tested))
}
X <- model.matrix(~ x + g, d); own <- cbind(seq_len(n), d$grade)
add("anova-multinomial-sandwich", "anova factor(grade) ~ x + g, se=hc0", tolerance = 1e-4,
    robust_wald(c(t(coef(many))), function(b) log(proportions(exp(cbind(0, X %*% matrix(b, 4))), 1)[own]), c(3, 4, 7, 8)))
add("compare-ordinal-sandwich", "compare ordered(grade) ~ x, ordered(grade) ~ x + g, se=hc0", tolerance = 1e-4,
    robust_wald(c(coef(ranked), ranked$zeta), function(b) {
      below <- cbind(0, plogis(outer(-drop(X[, -1] %*% b[1:3]), b[4:5], "+")), 1)
      log((below[, -1] - below[, -4])[own])
    }, 2:3))

# Under separation what is finite is that of the other rows.
NONE <- 'let none = ifelse(g == "a", 0, won)'
rest <- fit(won ~ x + g + h, binomial, droplevels(subset(d, g != "a")))
add("anova-separated-sandwich", c(NONE, "anova none ~ x + g + h, se=hc0"), tolerance = 1e-5,
    terms_of(suppressMessages(Anova(rest, test.statistic = "Wald", vcov. = sandwich(rest))))[c(1, 3)])
add("diagnose-separated", c(NONE, "diagnose none ~ x + g + h"), tolerance = 1e-5,
    listed(row = as.numeric(names(resid(rest))), deviance_residual = resid(rest), pearson_residual = resid(rest, "pearson"),
           cooks_d = cooks.distance(rest))[1:3])
add("means-separated", c(NONE, "m = none ~ x + g + h", "means m ~ h"), tolerance = 1e-5,
    listed(term = "q - p", estimate = coef(rest)[["hq"]], se = sqrt(vcov(rest)["hq", "hq"])))
share <- function(b, shift) sum(plogis(shift(model.matrix(rest)) %*% b)) / n
effect <- function(term, f) {
  gradient <- sapply(1:4, function(j) (f(coef(rest) + 1e-4 * (1:4 == j)) - f(coef(rest) - 1e-4 * (1:4 == j))) / 2e-4)
  listed(term = term, estimate = f(coef(rest)), se = sqrt(drop(gradient %*% vcov(rest) %*% gradient)))
}
add("margins-separated", c(NONE, "margins none ~ x + g + h"), tolerance = 1e-5,
    effect("x", function(b) b[["x"]] * sum(dlogis(model.matrix(rest) %*% b)) / n),
    effect("h: q - p", function(b) share(b, function(X) cbind(X[, -4], 1)) - share(b, function(X) cbind(X[, -4], 0))))

# means and slopes
grid_of <- function(e, ...) {
  s <- summary(e, infer = TRUE, ...); at <- which(names(s) == "SE"); ends <- grep("CL$", names(s))
  listed(estimate = s[[at - 1]], se = s$SE, lower = s[[ends[1]]], upper = s[[ends[2]]])
}
pairs_of <- function(e, ...) {
  s <- summary(pairs(e, reverse = TRUE, ...), infer = TRUE); at <- which(names(s) == "SE"); ends <- grep("CL$", names(s))
  listed(estimate = s[[at - 1]], se = s$SE, p = s$p.value, upper = s[[ends[2]]])
}
both <- function(e, ...) c(grid_of(e), pairs_of(e, ...))
quiet <- suppressMessages
m <- lm(y ~ g * h + log(z) + won, d, weights = w)
add("means-weights-sandwich", c("m = y ~ g * h + log(z) + won, weights=w, se=hc3", "means m ~ g"),
    both(quiet(emmeans(m, ~g, vcov. = vcovHC(m)))), tolerance = 1e-4)
for (how in c("scheffe", "holm", "bonferroni", "none")) {
  add(paste0("means-", how), c("m = y ~ g * h + x", paste0("means m ~ g * h, at=grid(x=1), posthoc=", how)),
      both(emmeans(lm(y ~ g * h + x, d), ~ g * h, at = list(x = 1)), adjust = how))
}
add("means-empty-cell", c(paste("m = y ~ g * h + x,", GAP), "means m ~ g | h"),
    both(emmeans(lm(y ~ g * h + x, gap), ~ g | h)), tolerance = 1e-4)
p <- summary(pairs(emmeans(lm(y ~ g * h + factor(f), gap), ~f, at = list(g = "a")), reverse = TRUE), infer = TRUE)
add("means-lost-with-differences", c(paste("m = y ~ g * h + factor(f),", GAP), "means m ~ f"), tolerance = 1e-4,
    listed(estimate = p$estimate, se = p$SE, p = p$p.value, lower = p$lower.CL))
for (by in c("g", "factor(pmin(school %/% 4, 4))")) {
  d$arm <- eval(str2lang(by), d)
  p <- summary(multcomp::glht(lm(y ~ x + z + u + arm, d), multcomp::mcp(arm = "Dunnett")),
               multcomp::adjusted(maxpts = 1e6, abseps = 1e-6))$test
  add(paste0("means-dunnett-", nlevels(d$arm)), tolerance = 2e-3,
      c(paste("let arm =", by), "m = y ~ x + z + u + arm", "means m ~ arm, posthoc=dunnett"),
      listed(estimate = p$coefficients, p = c(p$pvalues)))
}
d$arm <- NULL
add("means-freq", c("m = y ~ factor(f) + x, freq=f", "means m ~ f"), grid_of(emmeans(lm(y ~ factor(f) + x, long), ~f)))
add("means-poisson", c("m = visits ~ g + h + x + offset(log(z)), family=poisson", "means m ~ g"),
    both(emmeans(fit(visits ~ g + h + x + offset(log(z)), poisson), ~g, type = "response")), tolerance = 1e-4)
add("means-logistic", c("m = won ~ g + h + x", "means m ~ h"),
    both(emmeans(fit(won ~ g + h + x, binomial), ~h, type = "response")))
p <- summary(emmeans(many, ~ g | grade))
add("means-multinomial", c("m = factor(grade) ~ x + g", "means m ~ g"), listed(estimate = p$prob, se = p$SE),
    tolerance = 1e-4)
add("slopes-curve", c("m = y ~ poly(x, 2) * h + g", "slopes m ~ x | h, at=grid(x=0.5)"),
    both(emtrends(lm(y ~ poly(x, 2) * h + g, d), ~h, "x", at = list(x = 0.5), delta.var = 1e-7)), tolerance = 1e-5)
add("slopes-logistic", c("m = won ~ x * g", "slopes m ~ x | g"), both(emtrends(fit(won ~ x * g, binomial), ~g, "x")),
    tolerance = 1e-4)

# margins, by predict() and the delta method
average <- function(m, effect, data = d, sizes = rep(1, nrow(data)), v = vcov(m)) {
  at <- function(b) {
    m$coefficients <- b
    effect(function(...) weighted.mean(predict(m, do.call(transform, list(data, ...)), type = "response"), sizes))
  }
  gradient <- sapply(seq_along(coef(m)), function(j) {
    step <- 1e-4 * (seq_along(coef(m)) == j); (at(coef(m) + step) - at(coef(m) - step)) / 2e-4
  })
  listed(estimate = at(coef(m)), se = sqrt(drop(gradient %*% v %*% gradient)))
}
rate <- function(mean) (mean(x = quote(x + 1e-4)) - mean(x = quote(x - 1e-4))) / 2e-4
m <- fit(cbind(cases, total - cases) ~ x * h + I(x^2) + g, binomial("probit"))
add("margins-probit-totals", c("m = cases of total ~ x * h + I(x^2) + g, family=binomial(probit)", "margins m ~ x + g"),
    average(m, rate, sizes = d$total), average(m, function(mean) mean(g = "c") - mean(g = "a"), sizes = d$total),
    average(m, function(mean) mean(g = "c") / mean(g = "a"), sizes = d$total), tolerance = 1e-5)
m <- fit(visits ~ x * h + offset(log(z)), poisson)
add("margins-within-sandwich", c("m = visits ~ x * h + offset(log(z)), family=poisson, se=hc0", "margins m ~ x | h"),
    average(m, rate, subset(d, h == "q"), v = sandwich(m)), tolerance = 1e-5)

# select and validate
chosen <- function(m) listed(estimate = coef(m), se = sqrt(diag(vcov(m))))
m <- step(lm(y ~ (x + g + h + z)^2, d, weights = w), trace = 0)
add("select-interactions", "select y ~ (x + g + h + z)^2, weights=w", chosen(m), listed(aic = AIC(m)))
m <- step(lm(y ~ 1, long), ~ (x + g + h + z)^2, direction = "forward", k = log(nrow(long)), trace = 0)
add("select-forward-freq", "select y ~ (x + g + h + z)^2, freq=f, search=forward, by=bic", chosen(m), listed(bic = BIC(m)))
m <- step(glm(visits ~ x * h + g + u + offset(log(z)), poisson, d, control = tight), trace = 0)
add("select-poisson", "select visits ~ x * h + g + u + offset(log(z)), family=poisson", chosen(m), listed(aic = AIC(m)))
s <- summary(leaps::regsubsets(y ~ x + z + u + w + total, d))
add("select-cp", "select y ~ x + z + u + w + total, search=all, by=cp", listed(cp = min(s$cp)))
add("select-adjusted", "select y ~ x + z + u + w + total, search=all, by=adj_r2", listed(adj_r2 = max(s$adjr2)))
left_out <- function(data, fitter, response, units = seq_len(nrow(data))) {
  e <- unsplit(lapply(sort(unique(units)), function(k)
    data[units == k, response] - predict(fitter(data[units != k, ]), data[units == k, ], type = "response")), units)
  listed(mse = mean(e^2), rmse = sqrt(mean(e^2)), mae = mean(abs(e)))
}
add("validate-weights", "validate y ~ x + g, weights=w, folds=loo", left_out(d, function(d) lm(y ~ x + g, d, weights = w), "y"))
add("validate-freq", "validate y ~ x + g, freq=f, folds=loo", left_out(long, function(d) lm(y ~ x + g, d), "y"))
add("validate-clusters", "validate y ~ x, se=cluster(school), folds=loo", left_out(d, function(d) lm(y ~ x, d), "y", d$school))
add("validate-logistic", "validate won ~ x, folds=loo", left_out(d, function(d) glm(won ~ x, binomial, d), "won"))
add("validate-every-fold", "validate y ~ x, folds=140", left_out(d, function(d) lm(y ~ x, d), "y"))

# table
a <- lm(y ~ x, d); b <- fit(won ~ x + g, binomial)
add("table-two-kinds", c("a = y ~ x", "b = won ~ x + g", "table a, b"),
    listed(model = "a", term = names(coef(a)), estimate = coef(a)), listed(model = "b", term = names(coef(b)), estimate = coef(b)),
    listed(model = c("a", "b"), n = n, aic = c(AIC(a), AIC(b))))

writeLines(c("[", paste(sapply(all, jsonlite::toJSON, auto_unbox = TRUE, digits = I(12)), collapse = ",\n"), "]"),
           "tests/reference/cases/verbs_more.json")
