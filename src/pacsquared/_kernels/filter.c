/* A Kalman filter in continuous time. `_tables/memory/filtering.py` describes the model. */

#include "vectors.h"

#define TURN 6.283185307179586
#define SHORT 0.85 /* How much of a short running sum each time keeps. */

typedef struct {
    double walk, slope, slope_decay, swing, swing_decay, season_walk, pooling, forgetting;
    double usual_noise, least_noise, most_surprise;
} Settings;

/* Running sums come in pairs: a long one and a short one. The mean and covariance follow. */
typedef struct {
    double step, last, counts[2], surprises[2], squares[2], outcomes, moments[];
} State;

/* Rows of one series and time: their number, mean and sum of squares. Of no rows, a question. */
typedef struct { double series, step, rows, mean, squares; } Event;

typedef struct {
    double level, trend, swing, season, carried, drift, doubt, noise, gap;
    double bias, lately, last, unrest, average;
} Forecast;

/* What a gap does to the level, the slope and the swing, and the variances that it adds. */
typedef struct { double reach, slope_kept, swing_kept, level, both, slope, swing; } Passing;

static Passing passing(const Settings *v, double gap) {
    double x = v->slope_decay * gap, faded = -expm1(-x), kept = exp(-v->swing_decay * gap);
    double summed = x < 1e-3 ? x * x * x * (2. / 3 - x / 2) : 2 * (x - faded) - faded * faded;
    double reach = faded / v->slope_decay;
    return (Passing){
        reach, 1 - faded, kept,
        v->walk * gap + v->slope * summed / (v->slope_decay * v->slope_decay),
        v->slope * faded * reach, v->slope * faded * (2 - faded), v->swing * (1 - kept * kept),
    };
}

static void move(const Passing *p, double *x, int64_t stride) {
    x[0] += p->reach * x[stride];
    x[stride] *= p->slope_kept;
    x[2 * stride] *= p->swing_kept;
}

/* A series' own noise is shrunk on a log scale, so that large series cannot swamp a small one. */
static double noise_of(const Settings *v, const State *s) {
    double count = s->counts[0], own = s->squares[0] / (count + 1e-300) + v->least_noise;
    return v->usual_noise * pow(own / v->usual_noise, count / (count + v->pooling));
}

static double dot(int64_t size, const double *a, const double *b) {
    double sum = 0;
    EACH(i, size) sum += a[i] * b[i];
    return sum;
}

static void add(int64_t size, double *to, double factor, const double *x) {
    int64_t i = 0;
    for (; i + LANES <= size; i += LANES) *(vector *)(to + i) += factor * *(vector *)(x + i);
    for (; i < size; i++) to[i] += factor * x[i];
}

/* Forecasts each event, and then takes its rows into its series' state. `seasons` has each wave's
 * frequency, and then each one's variance. `room` has two numbers for each part of a state. */
EXPORT void filter(const Settings *v, int64_t waves, const double *seasons, double *states,
                   int64_t count, const Event *events, Forecast *out, double *room) {
    const int64_t size = 3 + 2 * waves, width = sizeof(State) / sizeof(double) + size + size * size;
    double *read = room, *along = room + size, power = 0, passed = -1;
    Passing p;
    EACH(k, waves) power += seasons[waves + k];
    EACH(n, count) {
        const Event *e = events + n;
        State *s = (State *)(states + (int64_t)e->series * width);
        double *mean = s->moments, *cov = mean + size;
        const int known = !isnan(s->step);
        const double gap = known ? e->step - s->step : 0, span = fabs(gap), noise = noise_of(v, s);
        if (span != passed) p = passing(v, passed = span);
        read[0] = 1, read[1] = copysign(p.reach, gap), read[2] = p.swing_kept;
        EACH(k, waves) {
            double angle = TURN * seasons[k] * e->step;
            read[3 + k] = cos(angle), read[3 + waves + k] = sin(angle);
        }
        memset(along, 0, size * sizeof *along);
        EACH(i, 3) add(size, along, read[i], cov + i * size);
        const double core = dot(3, along, read);
        for (int64_t i = 3; i < size; i++) add(size, along, read[i], cov + i * size);
        const double carried = fmax(dot(size, along, read), 0), worn = v->season_walk * span;
        const double lately = (s->squares[1] + noise) / (s->counts[1] + 1) + v->least_noise;
        const Forecast f = out[n] = (Forecast){
            mean[0], mean[1] * read[1], mean[2] * read[2], dot(size - 3, mean + 3, read + 3),
            fmin(fmax(core, 0), carried), p.level, carried + p.level + p.swing + worn * power,
            noise, gap,
            s->surprises[0] / (s->counts[0] + 10), s->surprises[1] / (s->counts[1] + 1), s->last,
            log(lately / noise), s->outcomes / (s->counts[0] + 1e-300),
        };
        if (!e->rows) continue;

        move(&p, mean, 1), move(&p, along, 1);
        EACH(i, size) move(&p, cov + i, size);
        EACH(i, size) move(&p, cov + i * size, 1);
        cov[0] += p.level, cov[1] += p.both, cov[size] += p.both;
        cov[size + 1] += p.slope, cov[2 * size + 2] += p.swing;
        along[0] += p.level, along[1] += p.both, along[2] += p.swing;
        for (int64_t i = 3; i < size; i++) {
            const double more = worn * seasons[waves + (i - 3) % waves];
            cov[i * size + i] += more, along[i] += more * read[i];
        }
        const double variance = f.doubt + 1 / e->rows, sd = sqrt(variance * noise);
        const double surprise = (e->mean - f.level - f.trend - f.swing - f.season) / sd;
        const double most = s->counts[0] > 2 ? v->most_surprise + 2 * fabs(s->last) : INFINITY;
        const double z = fmin(fmax(surprise, -most), most);
        const double trust = fmin(9 * most * most / (surprise * surprise), 1); /* A slip has none. */
        add(size, mean, trust * z * sd / variance, along);
        EACH(i, size) along[i] /= sqrt(variance);
        EACH(i, size) add(size, cov + i * size, -along[i], along);

        /* A first mean shows how series differ, and nothing of their noise. */
        const double freedom = e->rows - 1 + known, weight = fmin(freedom, 10);
        const double square = (known * z * z * noise + e->squares) / (freedom + 1e-300);
        const double kept[] = {1 - v->forgetting, SHORT};
        EACH(k, 2) {
            s->counts[k] = kept[k] * s->counts[k] + weight;
            s->surprises[k] = kept[k] * s->surprises[k] + weight * z;
            s->squares[k] = kept[k] * s->squares[k] + weight * square;
        }
        s->outcomes = kept[0] * s->outcomes + weight * e->mean;
        s->last = known * surprise, s->step = e->step;
    }
}
