# Least squares, generalized linear models, and robust regression.

#: helper
standard_errors <- function(b, v) sqrt(diag(v))[match(names(b), rownames(v))]

# The sandwich of each row's scores: HC0, HC1, or by cluster with HC1's factor.
sandwich_of <- function(bread, scores, cluster = NULL) {
  n <- nrow(scores)
  factor <- if (sandwich_type == "HC1") n / (n - ncol(scores)) else 1
  if (!is.null(cluster)) {
    scores <- rowsum(scores, cluster)
    factor <- nrow(scores) / (nrow(scores) - 1) * (n - 1) / (n - ncol(scores))
  }
  factor * bread %*% crossprod(scores) %*% bread
}

# Likelihood-ratio tests and profile intervals, solved for where confint()
# interpolates. `rise(j, value)` is the rise in deviance with one coefficient held.
profiled <- function(table, rise) {
  z <- -qnorm(tail_area())
  for (j in which(!is.na(table$estimate))) {
    b <- table$estimate[j]
    root <- function(value) sign(b - value) * sqrt(max(rise(j, value), 0))
    end <- function(way) uniroot(function(value) root(value) + way * z,
      b + way * z * table$se[j] * c(0.8, 1.2), extendInt = "yes", tol = 1e-10)$root
    table[j, c("statistic", "lower", "upper")] <- cbind(root(0), ends(end(-1), end(1)))
  }
  transform(table, df = NA, p = t_p(statistic, Inf))
}

# Firth's penalized likelihood, as in logistf. Coefficients that are not `free`
# keep their starting values.
firth_fit <- function(x, share, cases, offset, b = numeric(ncol(x)),
  free = seq_along(b)) {
  for (step in 1:500) {
    p <- plogis(drop(x %*% b) + offset)
    w <- cases * p * (1 - p)
    information <- crossprod(x, w * x)
    leverage <- w * rowSums(x %*% solve(information) * x)
    score <- crossprod(x, cases * (share - p) + leverage * (0.5 - p))[free]
    if (!length(free)) break
    move <- solve(crossprod(x, (w + leverage * p * (1 - p)) * x)[free, free], score)
    b[free] <- b[free] + move / max(1, abs(x[, free, drop = FALSE] %*% move) / 3)
    if (max(abs(move)) < 1e-12) break
  }
  likelihood <- sum(cases * (share * log(p) + (1 - share) * log1p(-p)))
  list(b = setNames(b, colnames(x)), v = solve(information),
    deviance = -2 * likelihood - c(determinant(information)$modulus))
}

# Each row's part in Powell's density at a quantile, at Hall and Sheather's
# bandwidth. The `rank` rows that the fit itself puts at zero count for little.
powell_density <- function(e, tau, rank) {
  n <- length(e)
  height <- dnorm(qnorm(tau))
  band <- (1.5 * height^2 / (2 * qnorm(tau)^2 + 1) * qnorm(0.975)^2 / n)^(1 / 3)
  spread <- min(sd(e), if (IQR(e) > 0) IQR(e) / 1.34)
  forced <- min(rank, sum(e == 0))
  share <- (e == 0) * forced / max(sum(e == 0), 1)
  density <- dnorm(e, sd = 0.45 * band / height * spread)
  density * (1 - share) * (1 + max(2.5 * forced - 1.5, 0) / max(n - forced, 1)) +
    0.1 * share * height / spread
}

likelihood_ratio <- function(statistic, df, ...) {
  data.frame(..., statistic, df, p = pchisq(statistic, df, lower.tail = FALSE))
}

#: ols factorial_anova
fit <- lm(MODEL, tol = 1e-10)
b <- coef(fit)
df <- df.residual(fit)
#: factorial_anova | ss=1
out$tests <- anova_rows(anova(fit))
#: factorial_anova | ss=2
out$tests <- anova_rows(car::Anova(fit, type = 2))
#: factorial_anova | ss=3
summed <- local({
  d[variables] <- lapply(d[variables], factor)
  lm(MODEL, contrasts = lapply(d[variables], function(x) "contr.sum"))
})
out$tests <- anova_rows(car::Anova(summed, type = 3))[-1, ]
#: factorial_anova
out$effects <- with(head(out$tests, -1),
  data.frame(term = paste(term, "(partial eta squared)"),
  estimate = statistic * df / (statistic * df + df2)))

#: logistic glm | family!=negbin
# Under separation R prints a huge coefficient, where we print none.
fit <- glm(MODEL, family = distribution,
  control = list(epsilon = 1e-13, maxit = 200))
#: glm | family=negbin
fit <- eval(bquote(MASS::glm.nb(MODEL, link = .(distribution),
  control = glm.control(epsilon = 1e-12, maxit = 200))))
theta <- if (fit$theta > 1e7) Inf else fit$theta  # without overdispersion it is Poisson
if (theta == Inf) fit <- glm(MODEL, family = poisson(distribution),
  control = fit$control)
#: logistic glm
b <- coef(fit)
dispersion <- summary(fit)$dispersion
#: logistic glm | family=none,binomial,poisson,negbin se!=cluster
df <- Inf
#: glm | family!=binomial,poisson,negbin
df <- df.residual(fit)

#: ols factorial_anova logistic glm | se=none
v <- vcov(fit)
#: ols logistic glm | se=hc0,hc1,hc2,hc3
v <- sandwich::vcovHC(fit, type = sandwich_type)
#: ols logistic glm | se=cluster
v <- sandwich::vcovCL(fit, cluster = factor(d$cluster), type = "HC1")

#: firth
frame <- glm(MODEL, family = binomial, control = list(maxit = 1)) |> suppressWarnings()
x <- model.matrix(frame)[, !is.na(coef(frame)), drop = FALSE]
refit <- function(...) {
  firth_fit(x, frame$y, frame$prior.weights,
    if (is.null(frame$offset)) 0 else frame$offset, ...)
}
fit <- refit()
b <- replace(coef(frame), colnames(x), fit$b)
v <- fit$v
df <- Inf

#: multinomial
d$y <- droplevels(d$y)
fit <- nnet::multinom(MODEL, Hess = TRUE, trace = FALSE, reltol = 1e-15,
  maxit = 5000, MaxNWts = 1e5)
v <- vcov(fit)
b <- setNames(as.vector(t(coef(fit))), rownames(v))
#: multinomial | se!=none
x <- model.matrix(FORMULA, d)
errors <- (diag(nlevels(d$y))[d$y, ] - fitted(fit)) * drop(fit$weights)
scores <- do.call(cbind, lapply(2:nlevels(d$y), function(k) errors[, k] * x))
#: proportional_odds
#! polr's Hessian is numerical, so its standard errors agree to about four digits.
d$y <- droplevels(d$y)
fit <- MASS::polr(MODEL, Hess = TRUE, control = list(reltol = 1e-15, maxit = 5000))
v <- vcov(fit)
b <- c(coef(fit), fit$zeta)
#: proportional_odds | se!=none
scores <- sandwich::estfun(fit)
#: multinomial proportional_odds | se!=none
v <- sandwich_of(v, scores, d[["cluster"]])
#: multinomial proportional_odds
df <- Inf

#: huber_regression
fit <- MASS::rlm(MODEL, k = bend, maxit = 1000, acc = 1e-12)
b <- coef(fit)
df <- nrow(d) - length(b)
#: huber_regression | se=none
v <- vcov(fit)
#: huber_regression | se!=none
x <- model.matrix(fit)
slopes <- abs(residuals(fit)) <= bend * fit$s
scores <- x * residuals(fit) * pmin(1, bend * fit$s / abs(residuals(fit)))
#: mm
fit <- robustbase::lmrob(MODEL, control = robustbase::lmrob.control(
  refine.tol = 1e-10, rel.tol = 1e-10, k.max = 5000, max.it = 5000))
b <- coef(fit)
df <- df.residual(fit)
# These are lmrob's scores, which allow for the scale's own error. It has only HC0.
x <- model.matrix(fit)
slopes <- robustbase::Mpsi(residuals(fit) / fit$scale, fit$control$tuning.psi,
  "bisquare", 1)
first <- fit$init.S$residuals / fit$scale
loss <- function(deriv) robustbase::Mchi(first, fit$control$tuning.chi,
  "bisquare", deriv)
drift <- colSums(x * slopes * residuals(fit)) / sum(first * loss(1))
scores <- x * residuals(fit) * fit$rweights - outer(loss(0) - 0.5, drift)
#: lad
# Where several fits are as good, R may pick another than ours.
fit <- quantreg::rq(MODEL, tau = tau)
b <- coef(fit)
x <- model.matrix(FORMULA, d)
e <- zapsmall(drop(d$y - x %*% b), 10)
out$fit <- data.frame(objective = sum(e * (tau - (e < 0))))
df <- nrow(x) - ncol(x)
slopes <- powell_density(e, tau, ncol(x))  # summary.rq has another bandwidth
#: lad | se=cluster
scores <- x * (tau - (e < 0))
#: lad | se!=cluster
beyond <- nrow(x) * min(tau, 1 - tau)
trust <- (e != 0) * beyond / (beyond + 2 * ncol(x))  # in a row's own score
scores <- x * sqrt(trust * (tau - (e < 0))^2 + (1 - trust) * tau * (1 - tau))
#: huber_regression lad mm | se!=none
bread <- solve(crossprod(x, slopes * x))
#: huber_regression lad mm | se=hc2,hc3
slack <- pmin(pmax(1 - slopes * rowSums(x %*% bread * x), 0.1), 1)
scores <- scores / if (sandwich_type == "HC3") slack else sqrt(slack)
shares <- prop.table((pmax(slopes, 0) * x %*% bread)^2, 2)
#: huber_regression lad | se=hc2,hc3
df <- pmin(pmax(1 / colSums(shares^2), 1), df)  # Satterthwaite's
#: mm | se=hc2,hc3
df <- pmin(pmax(0.8 / colSums(shares^2), 1), df)  # fewer than Satterthwaite's
#: lad | se=hc0,hc1
shares <- prop.table(slopes * (x %*% bread)^2, 2)
df <- pmin(pmax(3 / colSums(shares^2), 1), df)  # few rows lie near the fit
#: huber_regression lad mm | se!=none
v <- sandwich_of(bread, scores, d[["cluster"]])
#: mm | se=hc0
v <- vcov(fit)
#: lts lms
#! R's search is random, and may stop at a fit whose objective is a little higher.
x <- model.matrix(FORMULA, d)
#: lts
h <- nrow(d) - floor(trim * nrow(d))
half <- (nrow(x) + ncol(x) + 1) %/% 2
alpha <- min((h + 0.5 - 2 * half + nrow(x)) / (2 * (nrow(x) - half)), 1)  # keeps h rows
fit <- robustbase::ltsReg(MODEL, alpha = alpha, mcd = FALSE)
b <- fit$raw.coefficients
out$fit <- data.frame(objective = sum(sort((d$y - x %*% b)^2)[1:h]))
#: lms | boot=none
starts <- 2e5
#: lms | boot!=none
starts <- 3000  # in each resample too
#: lms
starts <- if (choose(nrow(x), ncol(x)) < starts) "exact" else starts
b <- coef(MASS::lqs(MODEL, method = "lms", nsamp = starts))
out$fit <- data.frame(objective = sort((d$y - x %*% b)^2)[(nrow(x) + 1) %/% 2])
#: lts lms
out$estimates <- data.frame(term = colnames(x), estimate = b)
#: theil_sen | one_slope=yes
# The interval inverts Somers' D with its jackknife variance (Newson).
design <- model.matrix(FORMULA, d)
x <- design[, 2]
n <- length(x)
apart <- sign(outer(x, x, "-"))
slopes <- sort((outer(d$y, d$y, "-") / outer(x, x, "-"))[apart > 0])
slope <- median(slopes)
intercept <- median(d$y - slope * x)
e <- round(d$y - intercept - slope * x, 11 - ceiling(log10(max(abs(d$y)))))
agree <- rowSums(apart * sign(outer(e, e, "-")))
others <- rowSums(apart != 0)
left_out <- (sum(agree) - 2 * agree) / (sum(others) - 2 * others)
influence <- (mean(left_out) - left_out) * sqrt((n - 1) / n)
se <- sqrt(sum(influence^2))
interval <- function(beyond) {
  k <- max(floor((length(slopes) * (1 + qt(beyond, n - 2) * se) + 1) / 2), 0)
  c(-Inf, slopes, Inf)[c(k + 1, length(slopes) - k + 2)]
}
influence <- influence / se * mean(abs(interval(0.025) - slope)) / qt(0.975, n - 2)
density <- powell_density(e, 0.5, 1)
on_intercept <- (sign(e) / 2 * sqrt(n / sum(e != 0)) - influence * sum(density * x)) / sum(density)
out$estimates <- wald(colnames(design), c(intercept, slope),
  sqrt(c(sum(on_intercept^2), sum(influence^2))), n - 2)
t <- (2 * c(mean(slopes < 0), mean(slopes > 0)) - 1) / se
limits <- interval(tail_area())
out$estimates[2, c("statistic", "p", "lower", "upper")] <- cbind(diff(pmax(t, 0)),
  p_value(pt(-t[1], n - 2), pt(-t[2], n - 2)), ends(limits[1], limits[2]))
#: theil_sen | one_slope=no
#! No usual package of R has Theil-Sen regression for other than one slope, so the
#  script only prepares the data.
out$data <- as.data.frame(summary(d))

#: ols logistic glm multinomial proportional_odds huber_regression lad mm | se=cluster
df <- length(unique(d$cluster)) - 1
#: ols factorial_anova logistic glm firth multinomial proportional_odds huber_regression lad mm
out$estimates <- wald(names(b), b, standard_errors(b, v), df)
#: logistic glm | test=lrt
x <- model.matrix(fit)
out$estimates <- profiled(out$estimates, function(j, value) {
  others <- setdiff(which(!is.na(b)), j)
  shift <- value * x[, j] + if (is.null(fit$offset)) 0 else fit$offset
  held <- glm.fit(x[, others, drop = FALSE], fit$y, fit$prior.weights, offset = shift,
    etastart = fit$linear.predictors, family = fit$family, control = fit$control)
  (held$deviance - deviance(fit)) / dispersion
})
#: firth | test=lrt
out$estimates <- profiled(out$estimates, function(j, value) {
  held <- colnames(x) == names(b)[j]
  refit(replace(fit$b, held, value), which(!held))$deviance - fit$deviance
})
#: multinomial proportional_odds | test=lrt
#! R does not profile every coefficient of this model, so the script gives the
#  estimates and standard errors alone.
out$estimates <- out$estimates[1:3]
#: ols | standardize=yes
w <- if (is.null(weights(fit))) rep(1, nrow(d)) else weights(fit)
spread <- sqrt(diag(cov.wt(cbind(model.matrix(fit), d$y), w)$cov))
out$estimates$standardized <- ifelse(names(b) == "(Intercept)", NA,
  b * head(spread, -1) / tail(spread, 1))
#: logistic glm firth multinomial proportional_odds | standardize=yes
x <- model.matrix(FORMULA, d)
cases <- if (is.null(d[["trials"]])) rep(1, nrow(d)) else d$trials
w <- cases * if (is.null(d[["weight"]])) 1 else d$weight
spread <- sqrt(diag(cov.wt(x, w, method = "ML")$cov) * sum(cases) / (sum(cases) - 1))
spread <- spread[names(spread) != "(Intercept)"]
#: logistic glm firth proportional_odds | standardize=yes
out$estimates$standardized <- b * spread[names(b)]
#: multinomial | standardize=yes
out$estimates$standardized <- b * spread[colnames(x)]

#: ols factorial_anova
slopes <- setdiff(names(which(!is.na(b))), "(Intercept)")
f <- tryCatch(sum(b[slopes] * solve(v[slopes, slopes],
  b[slopes])) / length(slopes), error = function(e) NA)
out$fit <- with(summary(fit), data.frame(sigma, r_squared = r.squared,
  adj_r_squared = adj.r.squared))
out$fit <- data.frame(out$fit, statistic = f, df = length(slopes), df2 = df,
  p = pf(f, length(slopes), df, lower.tail = FALSE))
#: logistic glm
out$fit <- likelihood_ratio((fit$null.deviance - deviance(fit)) / dispersion,
  fit$df.null - df.residual(fit), dispersion, deviance = deviance(fit), aic = AIC(fit))
#: glm | family=negbin
out$fit[c("theta", "aic")] <- list(theta, AIC(fit) + 2 * (theta == Inf))
#: multinomial proportional_odds
out$fit <- data.frame(deviance = deviance(fit), aic = AIC(fit))

#: regression | absent=yes method!=multinomial,proportional_odds
# Where a level is absent, what is measured from it is not estimated.
x <- model.matrix(FORMULA, d)
lost <- rowSums(MASS::Null(t(x))^2) > 1e-12
out$estimates <- out$estimates[match(colnames(x), out$estimates$term), ]
out$estimates$term <- colnames(x)
out$estimates[lost, -1] <- NA
#: regression | ratios=yes
slopes <- out$estimates[!grepl("[(]Intercept[)]|[|]", out$estimates$term), ]
if (nrow(slopes)) {
  out$ratios <- data.frame(slopes[1],
    exp(slopes[intersect(c("estimate", "lower", "upper"), names(slopes))]))
}
