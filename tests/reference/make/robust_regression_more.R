# Robust regressions on robustbase's own data sets, and the objectives that its searches reach there.
suppressMessages(library(robustbase))
set.seed(1)
cases <- list()
add <- function(spec, data, rows, tolerance = 1e-6) {
  cases[[length(cases) + 1]] <<- list(name = paste(data, spec), spec = spec, data = data, rows = rows, tolerance = tolerance)
}
rows_of <- function(estimate, se = NULL) lapply(names(estimate), function(term) {
  c(list(term = term, estimate = estimate[[term]]), if (length(se)) list(se = unname(se)[names(estimate) == term]))
})
at_most <- function(objective) list(list(objective = c(0, objective * (1 + 1e-9))))
responses <- c(hbk = "Y", wood = "y", coleman = "Y", salinity = "Y", aircraft = "Y", delivery = "delTime",
               phosphor = "plant", pension = "Reserves", milk = "X8")

for (name in names(responses)) {
  d <- get(data(list = name, package = "robustbase"))
  file <- sprintf("robustbase-%s.csv", name)
  write.csv(d, file.path("tests/reference/data", file), row.names = FALSE)
  text <- paste(responses[[name]], "~ .")
  f <- as.formula(text)
  X <- model.matrix(f, d); y <- d[[responses[[name]]]]; n <- nrow(X)
  spec <- function(options) paste0(text, ", ", options)

  for (share in c(0.25, 0.4)) {
    h <- n - floor(share * n); half <- (n + ncol(X) + 1) %/% 2
    if (h < half) next
    fit <- ltsReg(f, d, alpha = (h + 0.5 - 2 * half + n) / (2 * (n - half)), mcd = FALSE, nsamp = 5000)
    stopifnot(fit$quan == h)
    add(spec(sprintf("method=lts(%g), boot=none", share)), file, at_most(sum(sort((y - X %*% fit$raw.coefficients)^2)[1:h])))
  }
  fit <- suppressWarnings(MASS::lqs(f, d, method = "lms", nsamp = 20000))
  add(spec("method=lms, boot=none"), file, at_most(sort(resid(fit)^2)[(n + 1) %/% 2]))

  fit <- lmrob(f, d, nResample = 5000, best.r.s = 20, rel.tol = 1e-12, refine.tol = 1e-10, max.it = 2000, k.max = 5000)
  add(spec("method=mm, se=hc0"), file, c(rows_of(coef(fit), sqrt(diag(vcov(fit)))), list(list(scale = fit$scale))), 1e-3)

  for (tau in c(0.21, 0.5)) {
    fit <- suppressWarnings(quantreg::rq(f, tau, d))
    add(spec(sprintf("robust=quantile(%g)", tau)), file, list(list(objective = fit$rho)))
  }
  fit <- MASS::rlm(f, d, k = 1.5, acc = 1e-13, maxit = 2000)
  add(spec("robust=huber(1.5)"), file, rows_of(coef(fit), coef(summary(fit))[, 2]))
  add(spec("robust=huber(1.5), se=hc0"), file, rows_of(coef(fit), sqrt(diag(sandwich::sandwich(fit)))))
}

d <- read.csv("tests/reference/data/mass-insurance.csv")
add("Claims ~ District + offset(Holders / 10), robust=huber", "mass-insurance.csv",
    rows_of(coef(MASS::rlm(I(Claims - Holders / 10) ~ District, d, acc = 1e-13, maxit = 2000))))

lines <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = NA)
writeLines(c("[", paste0(lines, c(rep(",", length(lines) - 1), "")), "]"), "tests/reference/cases/robust_regression_more.json")
