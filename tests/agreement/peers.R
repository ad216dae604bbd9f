# Rscript peers.R JOBS.json ANSWERS.json: evaluates each job's code on its table `d`.
suppressMessages({ library(gss); library(mgcv); library(jsonlite) })

width <- function(...) max(sapply(list(...), function(x) diff(range(x))))
distinct <- function(x) length(unique(x))
on_range <- function(type, x) list(type, range(x))

# A kernel of gss's "custom" type, from a function of the distance between points.
radial <- function(of_distance) {
  fun <- function(x, y, env, outer.prod = FALSE) {
    x <- as.matrix(x); y <- as.matrix(y)
    squared <- 0
    for (j in seq_len(ncol(x)))
      squared <- squared + (if (outer.prod) outer(x[, j], y[, j], "-") else x[, j] - y[, j])^2
    of_distance(sqrt(squared))
  }
  list("custom", list(nphi = 0, mkrk = function(env) list(fun = fun, env = env), env = NULL))
}
standardised <- function(...) scale(cbind(...)) * sqrt(nrow(d) / (nrow(d) - 1))

# `penalties` are the p in deviance + sum of p * J(f), with J as ssanova scales it. `units` is
# ssanova's J over the peer's.
from_gss <- function(fit, units = 1) {
  at <- predict(fit, d[rows, ], se.fit = TRUE)
  list(link = at$fit, se = at$se.fit, score = fit$score,
       penalties = I(10^(fit$nlambda - fit$theta) / units))
}

# gss models the negative binomial's logit p, which is log(size) - log(mean).
from_gss_nbinomial <- function(fit) {
  answer <- from_gss(fit)
  answer$link <- log(fit$nu) - answer$link
  answer
}

from_mgcv <- function(fit, units = 1) {
  at <- predict(fit, d[rows, ], se.fit = TRUE)
  answer <- list(link = c(at$fit), se = c(at$se.fit), score = unname(fit$gcv.ubre),
                 penalties = I(unname(if (length(fit$sp)) fit$sp else fit$full.sp) / units))
  if (startsWith(fit$family$family, "Negative")) answer$shape <- fit$family$getTheta(TRUE)
  answer
}

# With the penalty left as the integral that it stands for, and Pearson's dispersion.
plain_gam <- function(formula, ...)
  gam(formula, data = d, method = "REML", ...,
      control = gam.control(scalePenalty = FALSE, scale.est = "pearson", epsilon = 1e-10))
reml_gam <- function(formula, ...) gam(formula, data = d, method = "REML", ...)

# Adds the REML score at 30 times each penalty, since only differences of it can be compared.
with_smoother_score <- function(formula, units, ...) {
  fit <- plain_gam(formula, ...)
  smoother <- plain_gam(formula, sp = 30 * fit$sp, ...)
  c(from_mgcv(fit, units), smoother_score = unname(smoother$gcv.ubre))
}

paths <- commandArgs(trailingOnly = TRUE)
answers <- list()
for (job in read_json(paths[1])) {
  message(job$name)
  d <- read.csv(job$table, stringsAsFactors = TRUE)
  rows <- unlist(job$rows) + 1
  every <- seq_len(nrow(d))
  set.seed(1)
  answers[[job$name]] <- eval(parse(text = job$code))
}
versions <- list(R = as.character(getRversion()), gss = packageDescription("gss")$Version,
                 mgcv = packageDescription("mgcv")$Version)
write_json(list(versions = versions, answers = answers), paths[2], auto_unbox = TRUE, digits = I(10))
