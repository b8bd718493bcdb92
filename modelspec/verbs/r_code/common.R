# Reading, reshaping, tests and intervals: what every family uses. `recipes.py` says how these files are read.

#: helper
as_text <- function(x, na) replace(as.character(x), x %in% na, NA)

# Without currency signs and marks for thousands. Words are missing.
as_number <- function(x, decimal = ".", na = NULL) {
  if (is.character(x)) {
    x <- gsub(if (decimal == ".") "[$%', ]" else "[$%'. ]", "", x)
    x <- chartr(",\u2212", ".-", gsub("[\u20ac\u00a3\u00a5\u00a0\u202f]", "", x))
  }
  x <- suppressWarnings(as.numeric(x))
  replace(x, x %in% na, NA)
}

# Dates are days since 1970, in UTC. The first format that fits all is taken.
days <- function(x, order = c("ymd", "dmy", "mdy")) {
  if (!is.character(x)) return(as.numeric(as.POSIXct(x, tz = "UTC")) / 86400)
  x <- gsub("(?<=\\d)T|[-/., ](?=.*:)(?=\\d+:)", "@", trimws(x), perl = TRUE)
  x[!grepl("[0-9]", x)] <- NA
  day <- gsub("[-/., ]+", "-", sub("[, ]*@.*", "", x))
  clock <- sub("^[^@]*@?", "", x)
  formats <- list(ymd = c("%y-%m-%d", "%Y-%m-%d", "%Y-%b-%d"),
    dmy = c("%d-%m-%y", "%d-%m-%Y", "%d-%b-%y", "%d-%b-%Y"),
    mdy = c("%m-%d-%y", "%m-%d-%Y", "%b-%d-%y", "%b-%d-%Y"))
  if (any(grepl("^[0-9]{4}", day))) order <- "ymd"
  if (length(order) > 1) order <- order[-1]
  for (format in unlist(formats[order])) {
    found <- as.numeric(as.Date(paste0(day, ";"), paste0(format, ";")))
    if (!anyNA(found[!is.na(x)])) break
  }
  part <- function(k) as.numeric(sub(" *[^0-9.].*", "",
    sapply(strsplit(paste0("0", clock, ":0:0"), ":"), `[`, k)))
  hour <- ifelse(grepl("[ap]m", clock, TRUE),
    part(1) %% 12 + 12 * grepl("pm", clock, TRUE), part(1))
  zone <- sub("^[^-+]*", "", gsub(":", "", clock))
  shift <- as.numeric(substr(paste0(zone, "00000"), 1, 5))
  minutes <- sign(shift) * (abs(shift) %/% 100 * 60 + abs(shift) %% 100)
  suppressWarnings(found + (3600 * hour + 60 * (part(2) - minutes) + part(3)) / 86400)
}

# A sheet holds a date as text, or as days since 30 December 1899.
sheet_days <- function(x) {
  x <- sub("^\\w{3} (\\w{3}) +(\\d+) (\\S+) (\\d{4})$", "\\4-\\1-\\2 \\3", x)
  serial <- suppressWarnings(as.numeric(x))
  ifelse(is.na(serial), days(replace(x, !is.na(serial), NA)), serial - 25569)
}

date_labels <- function(x) {
  times <- sort(unique(x))
  words <- format(as.POSIXct(round(86400 * times), tz = "UTC"), "%F %T")
  factor(x, times, sub(" 00:00:00", "", words))
}

# 100000 stays 100000, where R would write 1e+05.
number_labels <- function(x) {
  seen <- sort(unique(x))
  factor(x, seen, ifelse(seen %% 1 == 0, sprintf("%.0f", seen), seen))
}

zero_if_missing <- function(x) replace(x, is.na(x), 0)

# A basis learns from the known values, each as often as it counts.
learned <- function(basis, x, ..., cases) {
  rows <- rep(seq_along(x), cases * is.finite(x))
  as.matrix(basis(x[rows], ...))[match(seq_along(x), rows), ]
}

crossed <- function(...) {
  interaction(..., sep = ", ", lex.order = TRUE, drop = TRUE)
}

# A row for each case. Each copy of a subject is a subject of its own.
written_out <- function(d, times) {
  d <- d[rep(seq_len(nrow(d)), times), , drop = FALSE]
  if (!is.null(d[["id"]])) d$id <- paste(d$id, sequence(times))
  d
}

long_form <- function(d, name, occasions) {
  subject <- rep(seq_len(nrow(d)), length(occasions))
  measures <- paste0("y__", seq_along(occasions))
  long <- data.frame(id = subject, y = unlist(d[measures], use.names = FALSE))
  long[[name]] <- factor(rep(occasions, each = nrow(d)), occasions)
  for (other in setdiff(names(d), measures)) long[[other]] <- d[[other]][subject]
  long
}

# Those with a value in every cell, one after another, their cells in order.
complete_subjects <- function(d, factors, cells) {
  d$id <- paste(as.integer(d[["stratum"]]), match(d$id, unique(d$id)))
  d <- d[ave(seq_len(nrow(d)), d$id, FUN = length) == cells, ]
  d[do.call(order, unname(d[c("id", factors)])), ]
}

# a - b without the rounding noise of decimals, so that ties stay ties.
minus <- function(a, b) round(a - b, 14 - ceiling(log10(max(abs(a) + abs(b), 1e-8))))

difference_label <- function(g) paste(rev(levels(g)), collapse = " - ")

# The probability beyond each end of an interval.
tail_area <- function(side = alternative) (1 - level) / (1 + (side == "two.sided"))

p_value <- function(below, above, side = alternative) {
  switch(side, less = below, greater = above, pmin(1, 2 * pmin(below, above)))
}

t_p <- function(t, df, side = alternative) p_value(pt(t, df), pt(-t, df), side)

# A one-sided interval is open at the other end.
ends <- function(lower, upper, least = -Inf, most = Inf, side = alternative) {
  data.frame(lower = if (side == "less") least else unname(lower),
    upper = if (side == "greater") most else unname(upper))
}

# The t test and interval of an estimate; with df = Inf, the z test.
wald <- function(term, estimate, se, df = Inf, against = 0, members = 1) {
  t <- (estimate - against) / se
  margin <- -qt(tail_area() / members, df) * se
  data.frame(term, estimate, se, statistic = t, df = replace(df, df == Inf, NA),
    p = t_p(t, df), ends(estimate - margin, estimate + margin), row.names = NULL)
}

satterthwaite <- function(variances, df) sum(variances)^2 / sum(variances^2 / df)

# One of R's tests as a row of a table.
as_row <- function(term, test, ...) {
  df <- unname(test$parameter)
  columns <- list(term = term, ..., se = test$stderr, statistic = test$statistic,
    df = df[1], df2 = if (length(df) > 1) df[2], p = test$p.value,
    lower = test$conf.int[1], upper = test$conf.int[2])
  data.frame(Filter(length, columns), row.names = NULL)
}

# Each later level less each earlier one, as rows of contrasts.
level_pairs <- function(g) {
  pair <- combn(nlevels(g), 2)
  contrast <- diag(nlevels(g))[pair[2, ], ,
    drop = FALSE] - diag(nlevels(g))[pair[1, ], ]
  rownames(contrast) <- paste(levels(g)[pair[2, ]], "-", levels(g)[pair[1, ]])
  contrast
}

# Brown and Forsythe's F with Mehrotra's df: does an estimate differ by stratum?
brown_forsythe <- function(x) {
  term <- x$term[1]
  x <- x[is.finite(x$estimate) & is.finite(x$se), ]
  a <- x$n / sum(x$n)
  s <- x$n * x$se^2
  total <- if (nrow(x) > 1) sum((1 - a) * s) else NA
  f <- sum(x$n * (x$estimate - sum(a * x$estimate))^2) / total
  df <- total^2 / (sum(s^2) + sum(a * s)^2 - 2 * sum(a * s^2))
  df2 <- total^2 / sum((1 - a)^2 * s^2 / x$df)
  data.frame(term, statistic = f, df, df2, p = pf(f, df, df2, lower.tail = FALSE))
}

# Each stratum's tables, stacked. One that cannot be fitted is left out.
by_stratum <- function(d, analyse) {
  parts <- split(d, d$stratum, drop = TRUE)
  found <- Filter(length, Map(function(part, stratum) tryCatch(
    lapply(analyse(part), function(table) data.frame(stratum, table)),
    error = function(e) message("Not fitted in ", stratum, ": ", conditionMessage(e))
  ), parts, names(parts)))
  sapply(names(found[[1]]), simplify = FALSE, function(name) {
    do.call(rbind, c(unname(lapply(found, `[[`, name)), make.row.names = FALSE))
  })
}

print_tables <- function(result) for (name in setdiff(names(result), "across")) {
  cat("\n", name, ":\n", sep = "")
  print(Filter(function(column) !all(is.na(column)), result[[name]]), row.names = FALSE)
}

# `across` holds the estimates on the scale on which strata are compared.
compare_strata <- function(result, cases) {
  x <- if (is.null(result$across)) result$estimates else result$across
  if (is.null(x[["se"]]) || length(unique(x$stratum)) < 2) return(NULL)
  if (is.null(x[["n"]])) x$n <- as.vector(cases[match(x$stratum, names(cases))])
  x$df <- if (is.null(x[["df"]])) Inf else replace(x$df, is.na(x$df), Inf)
  terms <- unname(split(x, match(x$term, unique(x$term))))
  do.call(rbind, lapply(terms, brown_forsythe))
}
