# Generalized linear, multinomial and ordinal models under options that the textbook examples lack.
suppressMessages({library(MASS); library(sandwich); library(nnet); library(jsonlite)})
set.seed(5)
n <- 120
d <- data.frame(x = round(rnorm(n), 2), z = round(runif(n, 1, 4), 2), g = sample(letters[1:3], n, TRUE),
                w = sample(1:4, n, TRUE), v = round(runif(n, 0.5, 2), 2), school = sample(24, n, TRUE),
                total = sample(5:30, n, TRUE), second = sample(86400, n))
eta <- 0.6 * d$x + 0.3 * (d$g == "b")
d <- within(d, {
  won <- rbinom(n, 1, plogis(eta - 0.8))
  cases <- rbinom(n, total, plogis(eta - 1 + rnorm(n, 0, 0.4)))
  visits <- rnbinom(n, size = 2, mu = z * exp(1 + eta / 2))
  cost <- round(rgamma(n, 6, 2 / exp(eta / 3)), 3)
  grade <- findInterval(eta + rlogis(n), c(-1, 0.3, 1.5))
  stamp <- 1700000000 + second
})
write.csv(d, "tests/reference/data/simulated-glm.csv", row.names = FALSE)
tight <- glm.control(1e-15, 500)
cases <- list()
add <- function(name, spec, rows, tolerance = 1e-6, ...) {
  cases[[length(cases) + 1]] <<- list(name = name, spec = spec, data = "simulated-glm.csv", r = "make/glm_more.R",
                                      rows = rows, tolerance = tolerance, ...)
}
listed <- function(...) unname(lapply(split(table <- data.frame(...), seq_len(nrow(table))), as.list))
wald <- function(b, v, df = Inf) {
  se <- sqrt(diag(v)); margin <- qt(0.975, df) * se
  listed(term = names(b), estimate = b, se = se, p = 2 * pt(-abs(b / se), df), lower = b - margin, upper = b + margin)
}
# summary() takes its weights from the step before the last, so every fit is restarted at its own solution.
fit <- function(formula, family, data = d, ...) {
  first <- eval(substitute(glm(formula, family, data, control = tight, ...)))
  update(first, start = coef(first))
}
summarised <- function(m) {
  s <- summary(m); fixed <- s$dispersion == 1
  foot <- list(dispersion = s$dispersion, null_deviance = m$null.deviance, deviance = m$deviance,
               df_null = m$df.null, df_residual = m$df.residual)
  c(wald(coef(m), vcov(m), if (fixed) Inf else m$df.residual), list(c(foot, if (!is.na(m$aic)) list(aic = m$aic))))
}
plain <- function(name, spec, m, ...) add(name, spec, summarised(m), ...)

for (link in c("logit", "probit", "cloglog", "cauchit")) {
  plain(paste0("binomial-weights-", link), sprintf("won ~ x + g, family=binomial(%s), weights=w", link),
        glm(won ~ x + g, binomial(link), d, weights = w, control = tight))
}
plain("log-binomial", "cases of total ~ x, family=binomial(link=\"log\")",
      glm(cbind(cases, total - cases) ~ x, binomial("log"), d, control = tight))
plain("totals-weights-offset", "cases of total ~ x + offset(z / 4), weights=w",
      glm(cbind(cases, total - cases) ~ x + offset(z / 4), binomial, d, weights = w, control = tight))
plain("shares", "cases / total ~ x + g, family=binomial, weights=total",
      glm(cases / total ~ x + g, binomial, d, weights = total, control = tight), notes = list("overdispersion"))
plain("totals-freq", "cases of total ~ x, family=quasibinomial, freq=w",
      fit(cbind(cases, total - cases) ~ x, quasibinomial, d[rep(1:n, d$w), ]))
plain("no-intercept", "won ~ 0 + x + z", fit(won ~ 0 + x + z, binomial))
plain("intercept-alone", "visits ~ 1, family=poisson", fit(visits ~ 1, poisson))
for (link in c("log", "sqrt", "identity")) {
  plain(paste0("poisson-", link), sprintf("visits ~ g + z, family=poisson(%s), weights=v", link),
        glm(visits ~ g + z, poisson(link), d, weights = v, start = c(2, 0, 0, 0), control = tight), notes = list("negbin"))
}
plain("quasipoisson-offset", "visits ~ x * g + offset(log(z)), family=quasipoisson",
      fit(visits ~ x * g + offset(log(z)), quasipoisson))
for (link in c("inverse", "log", "identity")) {
  plain(paste0("gamma-", link), sprintf("cost ~ x + g, family=Gamma(%s), weights=v", link),
        glm(cost ~ x + g, Gamma(link), d, weights = v, start = c(Gamma(link)$linkfun(3), 0, 0, 0), control = tight))
  plain(paste0("gaussian-", link), sprintf("cost ~ x + g, family=gaussian(%s), weights=v", link),
        glm(cost ~ x + g, gaussian(link), d, weights = v, control = tight))
}
plain("inverse-gaussian", "cost ~ x, family=inverse_gaussian, weights=v", glm(cost ~ x, inverse.gaussian, d, weights = v, start = c(0.1, 0), control = tight))

m <- glm.nb(visits ~ x + g + offset(log(z)), d, weights = w, control = glm.control(1e-13, 100))
add("negbin-weights-offset", "visits ~ x + g + offset(log(z)), family=negbin, weights=w",
    c(wald(coef(m), vcov(m)), list(list(theta = m$theta, deviance = m$deviance, null_deviance = m$null.deviance, aic = m$aic))))
add("negbin-theta-se", "visits ~ x + g + offset(log(z)), family=negbin, weights=w", list(list(theta_se = m$SE.theta)), 1e-4)

m <- glm(cbind(cases, total - cases) ~ x + g, binomial, d, control = tight)
q <- glm(cost ~ x + g, Gamma("log"), d, weights = v, control = tight)
for (kind in paste0("hc", 0:3)) {
  add(paste0("totals-", kind), paste0("cases of total ~ x + g, se=", kind), wald(coef(m), vcovHC(m, toupper(kind))))
  add(paste0("gamma-", kind), paste0("cost ~ x + g, family=gamma(log), weights=v, se=", kind),
      wald(coef(q), vcovHC(q, toupper(kind)), q$df.residual))
}
G <- length(unique(d$school))
add("cluster", "cases of total ~ x + g, se=cluster(school)", wald(coef(m), vcovCL(m, d$school, type = "HC1"), G - 1))

m <- glm(won ~ x + g, binomial, d, control = tight)
add("aliased", "won ~ x + I(2 * x + 1) + g", c(summarised(m), list(list(term = "I(2 * x + 1)", estimate = NA))),
    notes = list("aliased"))
add("standardized", "won ~ x + g, standardize=TRUE",
    listed(term = names(coef(m))[-1], standardized = coef(glm(d$won ~ scale(model.matrix(m)[, -1]), binomial))[-1]))
m <- glm(won ~ x + second + I(second^2), binomial, d, control = tight)
add("timestamps", "won ~ x + stamp + I(stamp^2)",
    listed(term = c("x", "I(stamp^2)"), estimate = coef(m)[c(2, 4)], se = sqrt(diag(vcov(m)))[c(2, 4)]), 1e-5)

# Profiles, each bound solved by uniroot. `deviance_at` holds coefficient j at a value.
profiled <- function(b, se, deviance_at, which = seq_along(b), scale = 1) {
  unname(lapply(which, function(j) {
    excess <- function(value) (deviance_at(j, value) - deviance_at(j, b[j])) / scale
    end <- function(side) uniroot(function(v) excess(v) - qchisq(0.95, 1), b[j] + side * c(1, 3) * se[j], tol = 1e-12)$root
    list(term = names(b)[j], estimate = b[[j]], p = pchisq(excess(0), 1, lower.tail = FALSE), lower = end(-1), upper = end(1))
  }))
}
for (one in list(list("won", binomial("probit"), "binomial(probit)"), list("visits", quasipoisson(), "quasipoisson"))) {
  X <- model.matrix(~ x + g, d); y <- d[[one[[1]]]]
  m <- glm(y ~ x + g, one[[2]], d, control = tight)
  held <- function(j, value) glm.fit(X[, -j], y, family = one[[2]], offset = value * X[, j], control = tight)$deviance
  add(paste0("profile-", one[[1]]), sprintf("%s ~ x + g, family=%s, test=lrt", one[[1]], one[[3]]),
      profiled(coef(m), sqrt(diag(vcov(m))), held, scale = summary(m)$dispersion))
}

# Firth's penalized deviance, minimized directly.
few <- d[d$school <= 6, ]; X <- model.matrix(~ x + g, few)
information <- function(b) crossprod(X * sqrt(dlogis(drop(X %*% b))))
penalized <- function(b) -2 * sum(dbinom(few$won, 1, plogis(X %*% b), log = TRUE)) - log(det(information(b)))
least <- function(f, start) optim(start, f, method = "BFGS", control = list(reltol = 1e-16, ndeps = rep(1e-5, length(start))))
best <- least(penalized, setNames(numeric(4), colnames(X))); v <- solve(information(best$par))
add("firth", "won ~ x + g, method=firth, where=school <= 6",
    c(wald(best$par, v), list(list(statistic = least(function(a) penalized(c(a, 0, 0, 0)), 0)$value - best$value, df = 3))), 1e-5)
held <- function(j, value) least(function(b) penalized(append(b, value, j - 1)), best$par[-j])$value
add("firth-profile", "won ~ x + g, method=firth, test=lrt, where=school <= 6", profiled(best$par, sqrt(diag(v)), held), 1e-5)

m <- multinom(factor(grade) ~ x + g, d, weights = v, reltol = 1e-16, abstol = 0, trace = FALSE, Hess = TRUE)
b <- setNames(c(t(coef(m))), rownames(vcov(m)))
add("multinomial-weights", "factor(grade) ~ x + g, weights=v", c(wald(b, vcov(m)), list(list(deviance = m$deviance, aic = m$AIC))), 1e-4)
m <- multinom(factor(grade) ~ x + g, d, reltol = 1e-16, abstol = 0, trace = FALSE, Hess = TRUE)
X <- model.matrix(~ x + g, d); misses <- residuals(m)
scores <- do.call(cbind, lapply(2:4, function(k) X * misses[, k]))
add("multinomial-hc0", "factor(grade) ~ x + g, se=hc0",
    wald(setNames(c(t(coef(m))), rownames(vcov(m))), vcov(m) %*% crossprod(scores) %*% vcov(m)), 1e-4)

ordinal <- function(formula, ...) eval(substitute(polr(formula, d, Hess = TRUE, control = list(reltol = 1e-16), ...)))
m <- ordinal(ordered(grade) ~ x + g + offset(z / 4), weights = w)
null <- ordinal(ordered(grade) ~ offset(z / 4), weights = w)
add("ordinal-weights-offset", "ordered(grade) ~ x + g + offset(z / 4), weights=w",
    c(wald(c(coef(m), m$zeta), vcov(m)), list(list(deviance = m$deviance, null_deviance = null$deviance, aic = AIC(m)))), 1e-4)
m <- ordinal(ordered(grade) ~ x + g)
add("ordinal-cluster", "ordered(grade) ~ x + g, se=cluster(school)",
    wald(c(coef(m), m$zeta), vcovCL(m, d$school, type = "HC1"), G - 1), 1e-4)

writeLines(paste0("[\n", paste(sapply(cases, toJSON, auto_unbox = TRUE, digits = I(15), na = "null"), collapse = ",\n"), "\n]"),
           "tests/reference/cases/glm_more.json")
